package proc

import (
	"io"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"time"
)

// outputPatience bounds the wait for output after a tree was killed. Only a
// process that escaped the tree can hold a pipe open that long.
const outputPatience = time.Second

// streams copies a child's input and output. os/exec would do it too, but then
// Wait could not tell the child's exit from the last grandchild's.
type streams struct {
	theirs  []*os.File // the child's ends of the pipes
	ours    []*os.File
	copies  []func()
	running sync.WaitGroup
}

// connect replaces each stream of cmd that is not a file with a pipe.
func (s *streams) connect(cmd *exec.Cmd) error {
	if in := cmd.Stdin; in != nil {
		if _, isFile := in.(*os.File); !isFile {
			r, w, err := os.Pipe()
			if err != nil {
				return err
			}
			cmd.Stdin = r
			s.add(r, w, func() {
				_, _ = io.Copy(w, in) // a child need not read its input
				_ = w.Close()
			})
		}
	}
	shared := cmd.Stdout != nil && reflect.ValueOf(cmd.Stdout).Comparable() && cmd.Stdout == cmd.Stderr
	var err error
	if cmd.Stdout, err = s.output(cmd.Stdout); err != nil {
		return err
	}
	if shared {
		cmd.Stderr = cmd.Stdout
		return nil
	}
	cmd.Stderr, err = s.output(cmd.Stderr)
	return err
}

func (s *streams) output(out io.Writer) (io.Writer, error) {
	if _, isFile := out.(*os.File); out == nil || isFile && sharesConsole {
		return out, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.add(w, r, func() {
		// A failed write, such as to a full disk, must not block or kill the child.
		buf := make([]byte, 8<<10)
		for {
			n, err := r.Read(buf)
			if n > 0 {
				_, _ = out.Write(buf[:n])
			}
			if err != nil {
				return
			}
		}
	})
	return w, nil
}

func (s *streams) add(theirs, ours *os.File, copier func()) {
	s.theirs = append(s.theirs, theirs)
	s.ours = append(s.ours, ours)
	s.copies = append(s.copies, copier)
}

func (s *streams) begin() {
	closeAll(s.theirs)
	for _, copier := range s.copies {
		s.running.Go(copier)
	}
}

func (s *streams) abandon() {
	closeAll(s.theirs)
	closeAll(s.ours)
}

func (s *streams) finish() {
	giveUp := time.AfterFunc(outputPatience, func() { closeAll(s.ours) })
	s.running.Wait()
	giveUp.Stop()
	closeAll(s.ours)
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
