// Package released unpacks an earlier commit beside the working tree, so that a test or a benchmark can build both.
package released

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Commit is the last release. Today's code must open what it stored, run beside it, and keep up with it.
const Commit = "f52d76c67d357c21c982f3523ce2533bc65eb8d4"

// ErrNoHistory says that a commit cannot be found here: git is missing, or the source is a copy or a shallow clone.
var ErrNoHistory = errors.New("it needs git and a clone with its history")

// Tree returns a folder with the files of a commit of the repository that holds the current directory.
// The folder is in the user's cache and is shared by all callers, so do not write to it.
func Tree(ctx context.Context, commit string) (string, error) {
	out, err := git(ctx, ".", "rev-parse", "--show-toplevel")
	root := strings.TrimSpace(string(out))
	if err == nil {
		out, err = git(ctx, root, "rev-parse", "--verify", "--end-of-options", commit+"^{commit}")
	}
	if err != nil {
		return "", fmt.Errorf("commit %s was not found; %w: %w", commit, ErrNoHistory, err)
	}
	hash := strings.TrimSpace(string(out))
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	tree := filepath.Join(cache, "lastcall", "trees", hash)
	if exists(tree) {
		return tree, nil
	}
	archive, err := git(ctx, root, "archive", "--format=zip", hash)
	if err != nil {
		return "", err
	}
	return tree, unpack(archive, tree)
}

// unpack makes the folder appear whole or not at all, however many processes unpack it at once.
func unpack(archive []byte, tree string) error {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(tree), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(tree), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := os.CopyFS(partial, files); err != nil {
		return err
	}
	if err := os.Rename(partial, tree); err != nil && !exists(tree) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func git(ctx context.Context, dir string, args ...string) ([]byte, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(complaint.String()))
	}
	return out, nil
}
