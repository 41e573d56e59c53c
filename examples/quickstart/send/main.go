// Send stands in for a slow push service. It reads one row as JSON, takes two
// seconds, and appends a line to sent.log. Exit code 0 tells lastcall that the
// row is done.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"
)

func main() {
	if err := send(); err != nil {
		log.Fatal(err)
	}
}

func send() error {
	var note struct {
		UserID int    `json:"user_id"`
		Body   string `json:"body"`
	}
	if err := json.NewDecoder(os.Stdin).Decode(&note); err != nil {
		return err
	}
	time.Sleep(2 * time.Second)

	sent, err := os.OpenFile("sent.log", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(sent, "%s to user %d: %s\n", os.Getenv("LASTCALL_ID"), note.UserID, note.Body)
	return errors.Join(err, sent.Close())
}
