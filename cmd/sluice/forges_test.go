package main

import (
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/pflag"

	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/internal/redact"
)

func TestEveryForgeCredentialIsMaskedAndHidden(t *testing.T) {
	const value, file, content = "a-credential", "credential-file", "the-credential-in-the-file"
	inDirectory(t, map[string]string{file: content + "\n"})
	credential := regexp.MustCompile(`-(token|secret|password|key)(-file)?$`)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(settings).forgeFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		match := credential.FindStringSubmatch(flag.Name)
		if match == nil {
			return
		}
		given, want, isFile := value, value, match[2] != ""
		if isFile {
			given, want = file, content
		}
		s, _, err := loaded(nil, "--"+flag.Name+"="+given)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(append(s.credentials(), s.forges.fileSecrets()...), func(c redact.Secret) bool { return c.Value == want }) {
			t.Errorf("--%s is not masked", flag.Name)
		}
		var sandbox proc.Config
		s.forges.withhold(&sandbox)
		if isFile && !slices.Contains(sandbox.Hidden, file) {
			t.Errorf("the file of --%s is not hidden", flag.Name)
		}
	})
}
