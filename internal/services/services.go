// Package services finds the services of an app by their type.
package services

import "github.com/lastcall/lastcall"

// Of returns the app's services of one type, looking inside wrappers.
func Of[S lastcall.Service](app *lastcall.App) []S {
	var found []S
	for _, s := range app.Services() {
		for s != nil {
			if match, ok := s.(S); ok {
				found = append(found, match)
				break
			}
			wrapper, ok := s.(interface{ Unwrap() lastcall.Service })
			if !ok {
				break
			}
			s = wrapper.Unwrap()
		}
	}
	return found
}
