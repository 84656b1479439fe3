// Calls with known arguments and results, a span for each goroutine, and garbage collections.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
)

//go:noinline
func find(table string, id int32, deep bool, limit uint64) (string, int) {
	if deep {
		time.Sleep(time.Millisecond)
	}
	return strings.ToUpper(table), int(id) * 2
}

//go:noinline
func begin(group *sync.WaitGroup) { runtime.Gosched() }

//go:noinline
func end(group *sync.WaitGroup) { group.Done() }

func main() {
	input := bufio.NewScanner(os.Stdin)
	for fmt.Println("ready"); input.Scan(); fmt.Println("ready") {
		switch input.Text() {
		case "find":
			find("users and more"[:5], -21, true, 1<<40)
		case "spans":
			var group sync.WaitGroup
			group.Add(200)
			for i := 0; i < 200; i++ {
				go func() {
					begin(&group)
					time.Sleep(5 * time.Millisecond)
					end(&group)
				}()
			}
			group.Wait()
		case "lose":
			var group sync.WaitGroup
			group.Add(2)
			go func() { begin(&group); group.Done() }()
			go func() { begin(&group); group.Done(); select {} }()
			group.Wait()
		case "collect":
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for i := 0; i < 10; i++ {
				runtime.GC()
			}
			runtime.ReadMemStats(&after)
			fmt.Printf("collections=%d\n", after.NumGC-before.NumGC)
			fmt.Printf("paused_ns=%d\n", after.PauseTotalNs-before.PauseTotalNs)
		}
	}
}
