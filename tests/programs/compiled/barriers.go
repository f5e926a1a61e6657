// Stores pointers while the collector runs, so that the write barrier often flushes its buffer.
package main

import (
	"runtime"
	"time"
)

type node struct{ next *node }

var nodes = make([]*node, 1<<18)

//go:noinline
func link(from, to *node) {
	from.next = to
}

func main() {
	for i := range nodes {
		nodes[i] = new(node)
	}
	go func() {
		for {
			runtime.GC()
		}
	}()
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
		for i, each := range nodes {
			link(each, nodes[i*7919%len(nodes)])
		}
	}
}
