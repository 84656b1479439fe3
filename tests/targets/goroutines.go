// Goroutines whose stacks grow and move, that change thread, and that end inside a call.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var calls, insideNs, outsideNs, sum int64

// Its frame is larger than a new goroutine's stack, so the stack grows in its prologue.
//
//go:noinline
func bigFrame(depth int) int {
	var padding [4096]int
	atomic.AddInt64(&calls, 1)
	padding[depth] = depth
	if depth > 0 {
		padding[0] = bigFrame(depth - 1)
	}
	return padding[0] + padding[depth]
}

// The stack moves while this is open, and it wakes on whichever thread is free.
//
//go:noinline
func migrate(depth int) {
	start := time.Now()
	atomic.AddInt64(&sum, int64(bigFrame(depth)))
	time.Sleep(2 * time.Millisecond)
	runtime.Gosched()
	atomic.AddInt64(&insideNs, int64(time.Since(start)))
}

//go:noinline
func leave(depth int, how string) int {
	atomic.AddInt64(&calls, 1)
	switch {
	case depth > 1:
		return leave(depth-1, how) + 1
	case how == "goexit":
		runtime.Goexit()
	case how == "panic":
		panic(how)
	}
	return 0
}

// It is called right after a system call, which leaves old registers saved in the goroutine.
//
//go:noinline
func compute() {
	atomic.AddInt64(&calls, 1)
	for start := time.Now(); time.Since(start) < 4*time.Millisecond; {
	}
}

//go:noinline
func deeper(next func()) {
	var padding [128]int64
	padding[calls%128] = 1
	next()
	atomic.AddInt64(&sum, padding[0])
}

//go:noinline
func wait(never chan int) {
	<-never
}

func task(how string, group *sync.WaitGroup) {
	defer group.Done()
	defer func() { _ = recover() }()
	if how == "compute" {
		for i := 0; i < 100; i++ {
			_ = syscall.Close(-1)
			deeper(compute)
		}
		return
	}
	if how != "migrate" {
		leave(10, how)
		return
	}
	start := time.Now()
	migrate(4)
	atomic.AddInt64(&outsideNs, int64(time.Since(start)))
}

// Each line is "migrate", "compute", "goexit", "panic" or "return", and a number of goroutines.
func main() {
	runtime.GOMAXPROCS(4)
	go wait(make(chan int))
	time.Sleep(10 * time.Millisecond)
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		how, number, _ := strings.Cut(lines.Text(), " ")
		count, _ := strconv.Atoi(number)
		var group sync.WaitGroup
		group.Add(count)
		for i := 0; i < count; i++ {
			go task(how, &group)
		}
		runtime.GC()
		group.Wait()
		fmt.Printf("calls=%d\nsum=%d\n", calls, atomic.SwapInt64(&sum, 0))
		fmt.Printf("migrate.inside_ns=%d\nmigrate.outside_ns=%d\nready\n", insideNs, outsideNs)
	}
}
