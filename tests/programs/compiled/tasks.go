// Goroutines that each wait in one way. Usage: tasks RECEIVERS MILLISECONDS
package main

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

var mutex sync.Mutex

//go:noinline
func lock() { mutex.Lock() }

//go:noinline
func receive(channel chan int) { <-channel }

//go:noinline
func choose(one, other chan int) {
	select {
	case <-one:
	case <-other:
	}
}

//go:noinline
func read(connection net.Conn) { connection.Read(make([]byte, 1)) }

//go:noinline
func nap() { time.Sleep(time.Hour) }

//go:noinline
func spin() {
	for {
	}
}

func main() {
	receivers, _ := strconv.Atoi(os.Args[1])
	length, _ := strconv.Atoi(os.Args[2])
	// So of the three that spin, two are always runnable.
	runtime.GOMAXPROCS(1)
	mutex.Lock()
	channel := make(chan int)
	for i := 0; i < receivers; i++ {
		go receive(channel)
	}
	go lock()
	go lock()
	go choose(channel, make(chan int))
	go nap()
	listener, _ := net.Listen("unix", fmt.Sprint("@tasks-", os.Getpid()))
	connection, _ := net.Dial("unix", listener.Addr().String())
	go read(connection)
	time.Sleep(50 * time.Millisecond)
	for i := 0; i < 3; i++ {
		go spin()
	}
	fmt.Println("ready")
	time.Sleep(time.Duration(length) * time.Millisecond)
}
