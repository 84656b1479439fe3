// scenes SCENE sleep|spin THREAD: rests three calls deep, and prints its thread as scenes.c does.
package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

var laps uint64

// It has no frame, so a walk by frame pointers would miss its caller.
//
//go:noinline
func lap() {
	for i := 0; i < 100000; i++ {
		laps++
	}
}

//go:noinline
func rest(spins bool) {
	fmt.Printf("tid=%d\nslot=0\n", syscall.Gettid())
	for {
		if spins {
			lap()
		} else {
			syscall.Pause()
		}
	}
}

//go:noinline
func watched(spins bool) {
	rest(spins)
}

func main() {
	runtime.LockOSThread()
	watched(os.Args[2] == "spin")
}
