package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/config"
)

var completionExamples = map[string]string{
	"completion": "  source <(lastcall completion bash)",
	"bash":       "  source <(lastcall completion bash)",
	"zsh":        "  source <(lastcall completion zsh)",
	"fish":       "  lastcall completion fish | source",
	"powershell": "  lastcall completion powershell | Out-String | Invoke-Expression",
}

// addCompletion adds the completion command, and teaches every command whose
// first argument is TASK or FILE to complete it.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	walk(root, func(cmd *cobra.Command) {
		if example, ok := completionExamples[cmd.Name()]; ok {
			cmd.Example = example
		}
		if cmd.Flags().Lookup("config") != nil {
			_ = cmd.MarkFlagFilename("config", "yaml", "yml")
		}
		switch _, first, _ := strings.Cut(cmd.Use, " "); {
		case cmd.ValidArgsFunction != nil:
		case strings.HasPrefix(first, "TASK"):
			cmd.ValidArgsFunction = completeTaskName
		case strings.HasPrefix(first, "[FILE]"):
			cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
		}
	})
}

func completeTaskName(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	path, err := cmd.Flags().GetString("config")
	if err != nil {
		path = config.DefaultPath
	}
	if f, _ := config.Load(path); f != nil && len(args) == 0 {
		return f.Tasks.Names(), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}
