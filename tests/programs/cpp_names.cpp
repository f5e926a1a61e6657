// Functions whose names hold parentheses that are not a parameter list.
extern "C" {
#include "truth.h"
}

static volatile int returns; // counting them rules out tail calls

enum class kind {
    plain
};

template <kind> struct codec {
    OWN_FRAME void decode(int milliseconds) const
    {
        spin_for(milliseconds * MILLISECOND);
        returns = returns + 1;
    }
};

struct visitor {
    OWN_FRAME void operator()(long milliseconds) const
    {
        spin_for(milliseconds * MILLISECOND);
        returns = returns + 1;
    }
};

namespace
{
OWN_FRAME void hidden(double milliseconds)
{
    spin_for(static_cast<int64_t>(milliseconds) * MILLISECOND);
    returns = returns + 1;
}
} // namespace

int main()
{
    codec<kind::plain>().decode(100);
    visitor()(100);
    hidden(100);
}
