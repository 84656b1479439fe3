// Goroutines that share one thread: while nap() sleeps, another one makes probed calls.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"time"
)

var ticks int

//go:noinline
func tick() {
	ticks++
}

//go:noinline
func nap(ownTicks int) {
	for i := 0; i < ownTicks; i++ {
		tick()
	}
	time.Sleep(30 * time.Millisecond)
}

func main() {
	runtime.GOMAXPROCS(1)
	input := bufio.NewScanner(os.Stdin)
	for fmt.Println("ready"); input.Scan(); fmt.Println("ready") {
		done := make(chan bool)
		go func() {
			for i := 0; i < 500; i++ {
				tick()
			}
			done <- true
		}()
		nap(5)
		<-done
		fmt.Printf("ticks=%d\n", ticks)
	}
}
