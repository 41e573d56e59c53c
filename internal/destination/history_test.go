package destination

import (
	"errors"
	"testing"

	"github.com/lastcall/lastcall/task"
)

func TestAHistoryGetsNeitherASecretNorAnEchoOfTheBody(t *testing.T) {
	sent := []byte(`{"id":117,"card":"4111 1111 1111 1111"}`)
	for body, want := range map[string]string{
		"ok\n":                           "ok",
		"Bearer config-token, row-token": "Bearer ***, ***",
		"you sent " + string(sent):       "you sent ***",
		`{"data":"{\"id\":117,\"card\":\"4111 1111 1111 1111\"}"}`: `{"data":"***`,
		`{"id":117,"accepted":true}`:                               `{"id":117,"accepted":true}`,
	} {
		answer := reply{body: []byte(body), secrets: secrets{"config-token"}, private: secrets{"row-token"}}
		if got := answer.forHistory(sent); got != want {
			t.Errorf("%s gives %s, want %s", body, got, want)
		}
	}
	err := withoutEcho(task.Permanent(errors.New("answered 422: "+string(sent))), sent)
	if err.Error() != "answered 422: ***" || task.OutcomeOf(err) != task.Dead {
		t.Errorf("the error is %v, with the outcome %v", err, task.OutcomeOf(err))
	}
}
