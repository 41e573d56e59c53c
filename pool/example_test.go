package pool_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/lastcall/lastcall/pool"
)

func sendWelcome(_ context.Context, to string) error {
	fmt.Println("welcome,", to)
	return nil
}

func Example() {
	ctx := context.Background()
	mail := pool.New(pool.Config{Name: "mail", Workers: 4, Queue: 100})

	err := mail.Submit(ctx, "welcome ada", func(ctx context.Context) error {
		return sendWelcome(ctx, "ada")
	})
	if err != nil {
		log.Print("not accepted: ", err)
	}

	// Allow five seconds for the queue, then give up on the rest.
	mail.Shutdown()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if mail.Wait(ctx) != nil {
		for _, job := range mail.Abort() {
			log.Print("never started: ", job.Name)
		}
	}
	// Output: welcome, ada
}

func ExampleCall() {
	ctx := context.Background()
	p := pool.New(pool.Config{})
	defer p.Shutdown()

	future, err := pool.Call(ctx, p, "shout", func(context.Context) (string, error) {
		return strings.ToUpper("last call"), nil
	})
	if err != nil {
		log.Print("not accepted: ", err)
		return
	}
	defer future.Cancel()
	fmt.Println(future.Wait(ctx))
	// Output: LAST CALL <nil>
}

func ExampleChunks() {
	ctx := context.Background()
	p := pool.New(pool.Config{Workers: 3})
	defer p.Shutdown()

	ids := []int{1, 2, 3, 4, 5}
	err := pool.Chunks(ctx, p, "index", ids, 2, func(_ context.Context, chunk []int) error {
		fmt.Println(chunk)
		return nil
	})
	if err != nil {
		log.Print(err)
	}
	// Unordered output:
	// [1 2]
	// [3 4]
	// [5]
}
