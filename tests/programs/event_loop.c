/* An event loop that one slow request holds up, though it never waits long. */
#include "truth.h"

#include <poll.h>

OWN_FRAME static void quick_request(void)
{
    TIME_THIS_FUNCTION;
    spin_for(MILLISECOND);
}

OWN_FRAME static void slow_request(void)
{
    TIME_THIS_FUNCTION;
    spin_for(100 * MILLISECOND);
}

int main(int argc, char **argv)
{
    process_begin(argc, argv);
    for (int request = 0; request < 200; request++) {
        poll(NULL, 0, 2);
        if (request == 100)
            slow_request();
        else
            quick_request();
    }
    return process_end();
}
