//go:build race

package faketime

func init() { raceDetector = true }
