// Package trait lets this module's services tell the app how to treat them
// without adding to their exported methods.
//
// A service embeds Set under an unexported alias:
//
//	type traits = trait.Set
//	type Server struct{ traits }
package trait

import "time"

// Set holds a service's traits. The zero value is an ordinary service.
type Set struct {
	values Values
}

// Values are the traits themselves.
type Values struct {
	// Job marks a service that may finish before the stop.
	Job bool
	// Outermost marks a service that starts first and stops last, wherever it is added.
	Outermost bool
	// Hook marks a service whose work an abort does not cancel.
	Hook bool
	// Always marks a service that gets its turn in the stop even if its phase never started.
	Always bool
	// WorkLimit, if set, bounds each piece of the service's work. Such a service returns by itself once it is
	// told of the stop and that work has ended.
	WorkLimit time.Duration
	// Validate is called before anything starts. It must not block.
	Validate func() error
}

// New returns a Set to embed.
func New(v Values) Set { return Set{v} }

func (s Set) traitValues() Values { return s.values }

// Of returns the traits of one service, without looking inside wrappers.
func Of(service any) Values {
	if s, ok := service.(interface{ traitValues() Values }); ok {
		return s.traitValues()
	}
	return Values{}
}
