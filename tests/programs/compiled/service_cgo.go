// Built with service.go, adds a wait inside C.
package main

// #cgo CFLAGS: -O2 -fno-omit-frame-pointer
// #include <time.h>
// __attribute__((noinline)) void nap_in_c(void) {
//     struct timespec left = {0, 20000000};
//     while (nanosleep(&left, &left)) {}
// }
import "C"

func init() {
	steps["nap_in_c"] = func() { C.nap_in_c() }
}
