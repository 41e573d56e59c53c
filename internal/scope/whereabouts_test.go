package scope

import (
	"os/exec"
	"strings"
	"testing"
)

func TestWhereaboutsAreTheUsersWhateverTheirModuleIsCalled(t *testing.T) {
	for _, function := range []string{
		"main.book", "shop.Book", "shop/orders.(*Ledger).Book", "shop/internal/time.Wait",
		"example.com/shop.Book[...]", "go.example.com/shop.Book", "timesheet.Book",
	} {
		stack := "time.Sleep\n\ttime.go:1\nnet/http.(*Client).Do\n\tclient.go:2\n" + function + "\n\tbook.go:3\n" +
			"github.com/lastcall/lastcall/task.call\n\tworkers.go:4\n"
		if got, want := Whereabouts(stack), function+" at book.go:3"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryStandardPackageIsKnown(t *testing.T) {
	packages, err := exec.Command("go", "list", "std").Output()
	if err != nil || len(packages) == 0 {
		t.Fatal(err)
	}
	for pkg := range strings.FieldsSeq(string(packages)) {
		if !inStandardLibrary(pkg + ".F") {
			t.Errorf("add the top folder of %s to standardRoots", pkg)
		}
	}
}
