//go:build ignore

// See ticking.c. 100,000 goroutines wait beside it.
package main

import "os"

//go:noinline
func descend(seed uint32, depth int) uint32 {
	if depth > 0 {
		return descend(seed, depth-1) + 1
	}
	for i := 0; i < 200000; i++ {
		seed = seed*31 + 1
	}
	return seed
}

func main() {
	never := make(chan int)
	for i := 0; i < 100000; i++ {
		go func() { <-never }()
	}
	for seed, dot := uint32(1), []byte("."); ; seed = descend(seed, 30) {
		os.Stdout.Write(dot)
	}
}
