// An HTTP server with many tenants, of which one is slow. It serves itself until its input ends.
package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"time"
)

//go:noinline
func handle(w http.ResponseWriter, r *http.Request) {
	if r.Host == "tenant-73" {
		time.Sleep(20 * time.Millisecond)
	}
	io.WriteString(w, "ok")
}

func main() {
	server := httptest.NewServer(http.HandlerFunc(handle))
	go func() {
		for i := 0; ; i++ {
			request, _ := http.NewRequest("GET", server.URL+"/orders", nil)
			request.Host = fmt.Sprintf("tenant-%d", i%100)
			if response, err := server.Client().Do(request); err == nil {
				io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
			time.Sleep(time.Millisecond)
		}
	}()
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}
