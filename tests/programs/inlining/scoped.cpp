// Inlined functions with and without linkage names. It is never run.
#define INLINED inline __attribute__((always_inline))

volatile int sink;

namespace
{
INLINED void hidden(int value)
{
    sink = value * sink;
}
} // namespace

namespace codec
{
template <typename T> struct Reader {
    INLINED void next(T value) const
    {
        sink = sink + value;
        hidden(value);
    }
};
} // namespace codec

int main(int count, char **)
{
    codec::Reader<int>().next(count);
    return sink;
}
