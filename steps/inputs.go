package steps

// Inputs is what a step's options reveal of the checkout's files that it reads.
type Inputs struct {
	// References are the names of reference files, of which the nearest from the
	// project's directory upwards is read, in any letter case.
	References []string
	// File is a path from the project's directory, or "".
	File string
	// Command and Args may mention more paths.
	Command string
	Args    []string
}

// Inputs returns what the step may read, so that a change to it plans the project.
func (s Spec) Inputs() Inputs {
	// A platform's own script usually reads the same files as a secrets step.
	usual := []string{"KeyVault.ref", "Vault.ref"}
	switch k := s.kind.(type) {
	case *secretsStep:
		return Inputs{References: []string{k.File}}
	case *multienvStep:
		if k.File != "" {
			return Inputs{File: k.File}
		}
		return Inputs{References: usual, Command: k.Command}
	case *envStep:
		if k.Command != "" {
			return Inputs{References: usual, Command: k.Command}
		}
		return Inputs{Command: k.Value} // such as the arguments in TF_CLI_ARGS
	case *runStep:
		return Inputs{Command: k.Command}
	case interface{ extraArgs() []string }:
		return Inputs{Args: k.extraArgs()}
	}
	return Inputs{}
}

func (b builtin) extraArgs() []string { return b.ExtraArgs }
