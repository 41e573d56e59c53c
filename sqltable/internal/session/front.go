package session

// Front is what the public sqltable.Table is defined as. A package of this module can convert a Table
// to it and give it another client, while a program can reach nothing inside.
type Front[T any] struct{ behind Source[T] }

// Source returns the source behind f.
func (f *Front[T]) Source() *Source[T] { return &f.behind }
