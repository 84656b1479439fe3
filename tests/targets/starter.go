// Runs its argument ten times from several goroutines, while it floods itself with signals.
package main

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

func main() {
	go func() {
		for {
			syscall.Kill(os.Getpid(), syscall.SIGURG)
			time.Sleep(200 * time.Microsecond)
		}
	}()
	var group sync.WaitGroup
	for i := 0; i < 10; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			if err := exec.Command(os.Args[1], os.Args[2:]...).Run(); err != nil {
				panic(err)
			}
		}()
	}
	group.Wait()
}
