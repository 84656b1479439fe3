// One place calls the method that Outer gets from Inner, which jumps to Inner's and panics there,
// and then Inner's itself, which returns with the same frame and return address. A step does so
// 5 times. With "inside" each call recovers from a panic of its own, and returns.
package main

import (
	"bufio"
	"fmt"
	"os"
)

type Inner struct{ calls int }

type Outer struct{ *Inner }

type Handler interface{ Handle(leaves bool) }

//go:noinline
func (inner *Inner) Handle(leaves bool) {
	inner.calls++
	if leaves {
		panic("left")
	}
	takeTurn(nil, false)
}

//go:noinline
func takeTurn(handler Handler, leaves bool) {
	defer func() { _ = recover() }()
	handler.Handle(leaves)
}

func main() {
	handlers := []Handler{&Outer{&Inner{}}, &Inner{}}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		for turn := 0; turn < 10; turn++ {
			takeTurn(handlers[turn%2], turn%2 == 0 && input.Text() != "inside")
		}
		fmt.Println("ready")
	}
}
