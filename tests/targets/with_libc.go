// A Go program that has the C library mapped, as one that uses cgo does.
package main

import (
	"bufio"
	"fmt"
	"os"
)

//go:cgo_import_dynamic _ _ "libc.so.6"

func main() {
	fmt.Println("ready")
	bufio.NewScanner(os.Stdin).Scan()
}
