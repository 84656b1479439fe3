// It imports nothing, so the linker drops what the runtime has for reflection.
package main

//go:noinline
func outer(n int) int {
	println(n)
	return n
}

func main() { outer(1) }
