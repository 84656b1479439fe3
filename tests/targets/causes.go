// Each line makes calls of handle() slow, for a cause that the line names.
package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
)

var cacheLock sync.Mutex

func tellID(name string) {
	text := make([]byte, 64)
	fmt.Printf("%s=%s\n", name, strings.Fields(string(text[:runtime.Stack(text, false)]))[1])
}

//go:noinline
func rebuildIndex(length time.Duration, held chan bool) {
	tellID("holder")
	cacheLock.Lock()
	defer cacheLock.Unlock()
	held <- true
	time.Sleep(length)
}

//go:noinline
func readCache() {
	cacheLock.Lock()
	cacheLock.Unlock()
}

//go:noinline
func produce(length time.Duration, news chan bool) {
	tellID("producer")
	time.Sleep(length)
	news <- true
}

//go:noinline
func checksum(length time.Duration) (sum int) {
	for start := time.Now(); time.Since(start) < length; {
		for i := 0; i < 100000; i++ {
			sum += i * sum
		}
	}
	return sum
}

//go:noinline
func handle(manner string, number int) {
	length := time.Duration(number) * time.Millisecond
	switch manner {
	case "lock":
		readCache()
	case "channel":
		news := make(chan bool)
		go produce(length, news)
		<-news
	case "sleep":
		time.Sleep(length)
	case "compute":
		checksum(length)
	case "recv":
		connection, _ := net.Dial("tcp", fmt.Sprint("127.0.0.1:", number))
		connection.Read(make([]byte, 1))
		connection.Close()
	}
}

func main() {
	lines := bufio.NewScanner(os.Stdin)
	for fmt.Println("ready"); lines.Scan(); fmt.Println("ready") {
		var manner string
		var number int
		fmt.Sscan(lines.Text(), &manner, &number)
		callers := 1
		if manner == "lock" {
			held := make(chan bool)
			go rebuildIndex(time.Duration(number)*time.Millisecond, held)
			<-held
			callers = 3
		}
		done := make(chan bool)
		for i := 0; i < callers; i++ {
			go func() { handle(manner, number); done <- true }()
		}
		for i := 0; i < callers; i++ {
			<-done
		}
	}
}
