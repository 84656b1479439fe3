// Like busy.c, with goroutines: "block N", "spin N" and "poll N" make one call take N ms.
package main

import (
	"bufio"
	"fmt"
	"os"
	"time"
)

type request struct {
	manner string
	length time.Duration
}

//go:noinline
func handle(r request) {
	start := time.Now()
	if r.manner == "block" {
		time.Sleep(r.length)
	}
	for time.Since(start) < r.length {
		if r.manner == "poll" {
			time.Sleep(time.Millisecond)
		}
	}
}

func serve(special chan request, took chan time.Duration) {
	for {
		select {
		case r := <-special:
			start := time.Now()
			handle(r)
			took <- time.Since(start)
		default:
			handle(request{"spin", time.Microsecond})
		}
	}
}

// Short calls that each wait a moment, so that it is always found parked in the same frame.
func doze() {
	for {
		handle(request{"block", 200 * time.Microsecond})
	}
}

func main() {
	special, took := make(chan request), make(chan time.Duration)
	input := bufio.NewScanner(os.Stdin)
	fmt.Println("ready")
	input.Scan()
	go serve(special, took)
	go serve(special, took)
	go doze()
	for fmt.Println("ready"); input.Scan(); fmt.Println("ready") {
		var r request
		fmt.Sscan(input.Text(), &r.manner, &r.length)
		r.length *= time.Millisecond
		special <- r
		fmt.Printf("took_ns=%d\n", <-took)
	}
}
