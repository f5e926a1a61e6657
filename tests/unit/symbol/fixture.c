/* Call chains of known shape, built as a library in each of the ways that meson.build lists. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))
/* After a call, so that it is not a tail call. */
#define STAY() __asm__ volatile("" ::: "memory")

typedef void leaf_function(void);

static leaf_function *volatile current_leaf;
static volatile int varying_size = 200;

void through_qsort(leaf_function *leaf);
void through_signal(leaf_function *leaf);
void through_static(leaf_function *leaf);
void through_recursion(leaf_function *leaf);
void *wait_in_frames(void *descriptor);

static KEPT int compare(const void *a, const void *b)
{
    current_leaf();
    return *(const int *)a - *(const int *)b;
}

void through_qsort(leaf_function *leaf)
{
    int numbers[] = {2, 1};
    current_leaf = leaf;
    qsort(numbers, 2, sizeof(*numbers), compare);
    STAY();
}

static KEPT void handler(int number)
{
    (void)number;
    current_leaf();
    STAY();
}

void through_signal(leaf_function *leaf)
{
    current_leaf = leaf;
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    signal(SIGUSR1, SIG_DFL);
}

static KEPT void hidden(leaf_function *leaf)
{
    leaf();
    leaf();
    STAY();
}

void through_static(leaf_function *leaf)
{
    hidden(leaf);
    STAY();
}

void __through_static(leaf_function *leaf) __attribute__((alias("through_static")));
void through_static64(leaf_function *leaf) __attribute__((weak, alias("through_static")));

static KEPT void recurse(leaf_function *leaf, int depth)
{
    char padding[256];
    if (depth)
        recurse(leaf, depth - 1);
    else
        leaf();
    __asm__ volatile("" : : "r"(padding) : "memory");
}

void through_recursion(leaf_function *leaf)
{
    recurse(leaf, 99);
    STAY();
}

/* Each function below waits for one byte, in a frame that is laid out differently. */
#define WAIT_FOR_BYTE(descriptor, into)                                                            \
    do {                                                                                           \
        if (read(descriptor, into, 1) != 1)                                                        \
            abort();                                                                               \
    } while (0)

static KEPT void wait_in_small_frame(int descriptor)
{
    char byte;
    WAIT_FOR_BYTE(descriptor, &byte);
}

static KEPT void wait_in_large_frame(int descriptor)
{
    char bytes[5000];
    WAIT_FOR_BYTE(descriptor, bytes);
}

static KEPT void wait_in_varying_frame(int descriptor)
{
    WAIT_FOR_BYTE(descriptor, alloca((size_t)varying_size));
}

void *wait_in_frames(void *descriptor)
{
    char byte;
    WAIT_FOR_BYTE(*(int *)descriptor, &byte);
    wait_in_small_frame(*(int *)descriptor);
    void (*volatile indirect)(int) = wait_in_large_frame;
    indirect(*(int *)descriptor);
    wait_in_varying_frame(*(int *)descriptor);
    STAY();
    return NULL;
}
