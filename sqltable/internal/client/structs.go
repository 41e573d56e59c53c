package client

import "reflect"

// Structs says how a client's users expect their structs to be filled.
type Structs struct {
	// ByName says that a field without a db tag is matched by its name. Otherwise it is left alone.
	ByName bool
	// Client and Remedy word the fault of a field that the client cannot fill.
	Client, Remedy string
}

// Field is a struct's field, and what is known of the column that it is for.
type Field struct {
	Type     reflect.Type
	Nullable bool
	// Easiest is the column's value that converts to the most Go types, or nil if it may hold anything.
	Easiest any
}
