// Prints the milliseconds that each of its functions took, as JSON.
package main

import (
	"encoding/json"
	"os"
	"syscall"
	"time"
)

const length = 500 * time.Millisecond

type store struct{ sum uint64 }

// A leaf with no frame, whose caller a frame pointer would skip.
//
//go:noinline
func mix(x uint64) uint64 {
	for i := 0; i < 200; i++ {
		x = x*6364136223846793005 + 1
	}
	return x
}

//go:noinline
func (s *store) hot() {
	for start := time.Now(); time.Since(start) < length; {
		for i := 0; i < 1000; i++ {
			s.sum = mix(s.sum)
		}
	}
}

// The vDSO is called on another stack.
//
//go:noinline
func readClock() {
	for start := time.Now(); time.Since(start) < length; {
	}
}

// A system call, since time.Sleep would hold no thread.
//
//go:noinline
func (s *store) wait() {
	left := syscall.NsecToTimespec(int64(length))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

var steps = map[string]func(){"readClock": readClock}

func main() {
	if len(os.Args) > 1 {
		os.Stdout.WriteString("ready\n")
		os.Stdin.Read(make([]byte, 1))
		return
	}
	var s store
	steps["hot"], steps["wait"] = s.hot, s.wait
	took := map[string]float64{}
	for name, step := range steps {
		start := time.Now()
		step()
		took[name] = time.Since(start).Seconds() * 1000
	}
	json.NewEncoder(os.Stdout).Encode(took)
}
