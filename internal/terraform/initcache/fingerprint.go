package initcache

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/workflow"
)

// initFingerprint describes everything that init reads and everything that it writes.
type initFingerprint struct {
	requirements terraform.Requirements
	lock         terraform.Lock
	digest       string // keyed, because backend settings and variables may be secret
}

// fingerprint reads the project as it is now. It fails if init may depend on
// something that a fingerprint cannot cover, such as a provider's newest version.
func (in *Init) fingerprint() (initFingerprint, error) {
	p := in.project
	if in.source.cliConfig == "" {
		return initFingerprint{}, errors.New("the project has its own CLI configuration or data directory")
	}
	backendConfigs, err := in.backendConfigs()
	if err != nil {
		return initFingerprint{}, err
	}
	requirements, err := in.requirements()
	if err != nil {
		return initFingerprint{}, err
	}
	if in.unlocked && (len(requirements.Providers) > 0 || exists(p.Tree, path.Join(p.Dir, terraform.LockFile))) {
		return initFingerprint{}, errors.New("no committed lock file pins the providers")
	}
	lock, err := terraform.ReadLock(p.Tree, p.Dir)
	if err != nil && !in.unlocked {
		return initFingerprint{}, err
	}
	for _, l := range lock.Providers {
		if !isInstalled(p.Tree, providerPath(in.source.dataDir, l)) {
			return initFingerprint{}, fmt.Errorf("%s is not installed", l)
		}
	}

	var inputs strings.Builder
	fmt.Fprintf(&inputs, "%q", [][]string{{p.Tool.String(), p.Tool.Path, in.source.cliConfig}, in.options.Args, initVariables(p.Env), requirements.Inputs})
	for _, c := range backendConfigs {
		fmt.Fprintf(&inputs, "%q", c.text)
	}
	fmt.Fprintf(&inputs, "%q", [][]byte{lock.Text, in.read(manifestFile), in.read(backendFile)})
	return initFingerprint{requirements, lock, p.Cache.digest(inputs.String())}, nil
}

func (in *Init) requirements() (terraform.Requirements, error) {
	p := in.project
	return terraform.ReadRequirements(p.Tree, p.Dir, in.read(manifestFile), p.isTofu())
}

// backendConfig is the value of a -backend-config: a file's content, or one setting.
type backendConfig struct {
	isFile bool
	name   string
	text   []byte
}

var errNoBackend = errors.New("-backend-config is given, and there is no backend")

// backendConfigs returns init's -backend-config arguments, in order. It fails on
// an argument such as -upgrade, with which init must run every time.
func (in *Init) backendConfigs() (configs []backendConfig, err error) {
	var args []string
	for arg := range strings.FieldsSeq(envArgs(in.project.Env)) {
		if strings.ContainsAny(arg, "\\`$") || strings.Count(arg, `"`)%2+strings.Count(arg, "'")%2 > 0 {
			return nil, errors.New("TF_CLI_ARGS uses shell syntax")
		}
		args = append(args, strings.NewReplacer(`"`, "", "'", "").Replace(arg))
	}
	args = append(args, in.options.Args...)
	for i := 0; i < len(args); i++ {
		flag, setting, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch flag {
		case "backend-config":
			if !joined && i+1 < len(args) {
				i++
				setting = args[i]
			}
			name, value, isSetting := strings.Cut(setting, "=")
			c := backendConfig{!isSetting, name, []byte(value)}
			if c.isFile { // the name is "" if it is outside the tree, which then fails to be read
				if c.text, err = in.project.Tree.ReadFile(in.project.nameInTree(setting), maxSettingsSize); err != nil {
					return nil, err
				}
			}
			configs = append(configs, c)
		case "input", "no-color", "reconfigure", "backend", "get", "lock", "lock-timeout", "lockfile":
		default:
			if flag != "upgrade" || setting != "false" {
				return nil, errors.New("an argument makes init run every time")
			}
		}
	}
	return configs, nil
}

// initVariables returns the variables that affect what init writes. Credentials
// are left out: init does not save what a backend reads from the environment,
// so a rotated credential needs no new init.
func initVariables(env workflow.Env) []string {
	irrelevant := regexp.MustCompile(`^TF_(VAR_|LOG|TOKEN_|HTTP_|CLI_ARGS_)`)
	return slices.Sorted(slices.Values(env.Without(func(v workflow.Variable) bool {
		return !strings.HasPrefix(v.Name, "TF_") || irrelevant.MatchString(v.Name) && v.Name != "TF_CLI_ARGS_init"
	}).Environ()))
}
