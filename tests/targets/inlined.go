// A function that exists only inlined, ten calls of at least 1 ms a step.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"time"
)

func nap(ms int) {
	time.Sleep(time.Duration(ms) * time.Millisecond) // LINE: nap
}

//go:noinline
func host(rounds int) {
	for i := 0; i < rounds; i++ {
		nap(1 + i%2)
		runtime.Gosched()
	}
}

func main() {
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		host(8 + len(input.Text()))
		fmt.Println("ready")
	}
}
