// Go functions whose arguments are captured by name. Each is called once, with known values.
package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
)

type Entity struct{ id int32 }

type Customer struct {
	*Entity
	name    string
	balance float64
}

type Order struct {
	customer *Customer
	tags     []string
	paid     bool
}

type Key struct {
	kind uint8
	name string
}

var region = strings.ToLower("NORTH")
var kept interface{}

//go:noinline
func place(order *Order, rate float64, key Key, sizes []int, count int) (total int, label string) {
	kept = order
	return count + len(sizes) + int(rate) + int(key.kind), strings.ToUpper(key.name)
}

//go:noinline
func stacked(grid [3]int16, _ int, a, b, c, d string, last int) int {
	return int(grid[1]) + len(a+b+c+d) + last
}

//go:noinline
func crowded(a, b, c, d string, sizes []int) int {
	return len(a+b+c+d) + len(sizes)
}

//go:noinline
func blank(n int, _ [2]int) [2]int {
	return [2]int{1, n}
}

//go:noinline
func escapes(n int, other int) [2]int {
	kept = &n
	return [2]int{n, n + other}
}

//go:noinline
func generic[T any](item T, count int) int {
	kept = item
	return count
}

func main() {
	order := &Order{&Customer{&Entity{7}, strings.ToLower("ACME"), 12.5}, strings.Fields("new sale"), true}
	text := strings.Repeat("abcdef", 2)
	input := bufio.NewScanner(os.Stdin)
	for fmt.Println("ready"); input.Scan(); fmt.Println("ready") {
		place(order, 2.5, Key{1, text[:3]}, []int{4, 5}, 3)
		stacked([3]int16{1, -2, 3}, 0, text[:1], text[1:2], text[2:3], text[3:5], 9)
		crowded("", "", "", "", []int{4, 5, 6}[:2])
		blank(7, [2]int{2, 3})
		escapes(5, 6)
		generic(text[:2], 8)
	}
}
