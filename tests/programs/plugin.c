/* The library that call_paths loads with dlopen. */
void plugin_entry(void (*callback)(void));

void plugin_entry(void (*callback)(void))
{
    static volatile int calls;
    callback();
    calls++; /* rules out a tail call */
}
