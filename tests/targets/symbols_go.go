// Go names in the forms that people type.
package main

import "os"

type Table struct{ rows int }
type BigTable struct{ rows int }

//go:noinline
func (t *Table) Get(key int) int { return t.rows + key }

//go:noinline
func (t *BigTable) Get(key int) int { return t.rows * key }

//go:noinline
func Twice[T int | float64](value T) T { return value + value }

func small(n int) int { return n * len(os.Args) }

func main() {
	os.Exit((&Table{}).Get(0) + (&BigTable{}).Get(1) + Twice(small(os.Getpid())))
}
