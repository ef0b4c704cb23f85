package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-tf/sluice/internal/notify"
	"github.com/sluice-tf/sluice/internal/schema"
)

// define adds every flag to f, and hides those of other groups than the given
// ones. So each subcommand takes the server's whole config file.
func (s *settings) define(f *pflag.FlagSet, visible ...string) {
	f.SortFlags = false
	f.StringVar(&s.configFile, "config", "", "YAML file whose keys are flag names")
	for _, g := range s.groups() {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.SortFlags = false
		g.define(flags)
		flags.VisitAll(func(flag *pflag.Flag) {
			flag.Hidden = len(visible) > 0 && !slices.Contains(visible, g.title) && !slices.Contains(visible, flag.Name)
			f.AddFlag(flag)
		})
	}
	defineUnsupported(f)
}

// fill gives each flag that the command line left out its value from SLUICE_*,
// else ATLANTIS_*, else the config file.
func (s *settings) fill(f *pflag.FlagSet, environ []string) error {
	var errs []error
	f.VisitAll(func(flag *pflag.Flag) {
		for _, prefix := range []string{"SLUICE_", "ATLANTIS_"} {
			name := variable(prefix, flag)
			// Kubernetes sets ATLANTIS_PORT=tcp://... for a service of that name.
			if value := getenv(environ, name); value != "" && !flag.Changed && isSetting(flag) && !strings.HasPrefix(value, "tcp://") {
				if err := set(flag, value); err != nil {
					errs = append(errs, fmt.Errorf("%s: %w", name, err))
				}
			}
		}
	})
	if s.configFile != "" {
		errs = append(errs, s.readConfigFile(f))
	}
	f.VisitAll(func(flag *pflag.Flag) {
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			errs = append(errs, list.Replace(trimmed(list.GetSlice())))
		}
	})
	if rest, ok := strings.CutPrefix(s.store.Dir+"/", "~/"); ok {
		s.store.Dir = filepath.Join(getenv(environ, "HOME"), rest)
	}
	var err error
	s.store.Dir, err = filepath.Abs(s.store.Dir)
	return errors.Join(append(errs, err)...)
}

func variable(prefix string, flag *pflag.Flag) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// misspeltVariables finds the variables that are nearly a flag's. Others with
// the prefix are left alone, since Kubernetes and scripts set such names too.
func misspeltVariables(f *pflag.FlagSet, environ []string) (warnings []error) {
	for _, kv := range environ {
		name, _, _ := strings.Cut(kv, "=")
		prefix, _, _ := strings.Cut(name, "_")
		if prefix != "SLUICE" && prefix != "ATLANTIS" {
			continue
		}
		var near []string
		f.VisitAll(func(flag *pflag.Flag) {
			if known := variable(prefix+"_", flag); levenshtein.Distance(name, known, nil) <= 2 {
				near = append(near, known)
			}
		})
		if len(near) > 0 && !slices.Contains(near, name) {
			warnings = append(warnings, fmt.Errorf("%s is ignored; %s", name, schema.Suggest(name, near)))
		}
	}
	return warnings
}

// explainFlagError suggests a flag for a mistyped one. It leaves out what
// follows the name, which pflag quotes and which may be a secret.
func explainFlagError(cmd *cobra.Command, err error) error {
	var typed string
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		typed = cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
	} else if malformed, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		typed = malformed.GetSpecifiedFlag()
	} else {
		return err
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
	name := regexp.MustCompile(`^-*([\w-]*)`).FindStringSubmatch(typed)[1]
	return fmt.Errorf("unknown flag near %q; %s", name, schema.Suggest("--"+name, known))
}

// isSetting tells the server's flags from a subcommand's own.
func isSetting(flag *pflag.Flag) bool { return flag.Shorthand == "" && flag.Annotations["own"] == nil }

// own marks flags as a subcommand's own, which only the command line sets.
func own(f *pflag.FlagSet, names ...string) {
	for _, name := range names {
		f.Lookup(name).Annotations = map[string][]string{"own": {}}
	}
}

func set(flag *pflag.Flag, values ...string) error {
	flag.Changed = true
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.Replace(strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' || r == '\n' }))
	}
	if len(values) != 1 {
		return errors.New("expected one value, not a list")
	}
	value := strings.TrimSpace(values[0]) // a secret from a mounted file often ends in a line break
	if flag.Value.Type() == "bool" {
		value = strings.NewReplacer("yes", "true", "on", "true", "no", "false", "off", "false").Replace(strings.ToLower(value))
	}
	if flag.Value.Set(value) != nil {
		return fmt.Errorf("expected a value of the type %s (%s)", flag.Value.Type(), flag.Usage)
	}
	return nil
}

func trimmed(items []string) (kept []string) {
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			kept = append(kept, item)
		}
	}
	return kept
}

// readConfigFile reads the file into a struct that has a field for each flag,
// so that its faults are placed and explained like those of the other files.
func (s *settings) readConfigFile(f *pflag.FlagSet) error {
	data, err := os.ReadFile(s.configFile)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	fields := []reflect.StructField{
		{Name: "Origin", Type: reflect.TypeFor[schema.Origin]()},
		{Name: "Webhooks", Type: reflect.TypeFor[[]notify.Webhook](), Tag: `yaml:"webhooks"`},
	}
	flags := map[string]*pflag.Flag{}
	f.VisitAll(func(flag *pflag.Flag) {
		if name := "F" + strconv.Itoa(len(fields)); isSetting(flag) {
			flags[name] = flag
			fields = append(fields, reflect.StructField{Name: name, Type: reflect.TypeFor[[]string](), Tag: reflect.StructTag(`yaml:"` + flag.Name + `,single"`)})
		}
	})
	file := reflect.New(reflect.StructOf(fields)).Elem()
	if err := schema.Load(s.configFile, data, file.Addr().Interface()); err != nil && !errors.Is(err, schema.ErrEmpty) {
		return err
	}

	origin := file.FieldByName("Origin").Interface().(schema.Origin)
	s.notifier.Webhooks = file.FieldByName("Webhooks").Interface().([]notify.Webhook)
	for _, field := range fields {
		if flag := flags[field.Name]; flag != nil && origin.Has(flag.Name) && !flag.Changed {
			if err := set(flag, file.FieldByName(field.Name).Interface().([]string)...); err != nil {
				return origin.At(flag.Name).Errorf("%w", err)
			}
		}
	}
	return nil
}

func getenv(environ []string, name string) string {
	for _, kv := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(kv, name+"="); ok {
			return value
		}
	}
	return ""
}

// choice is a flag that names one of two things.
type choice struct {
	second  *bool
	no, yes string
}

func (c choice) Type() string { return "string" }

func (c choice) String() string {
	if c.second != nil && *c.second {
		return c.yes
	}
	return c.no
}

func (c choice) Set(value string) error {
	if value != c.no && value != c.yes {
		return fmt.Errorf("use %s or %s", c.no, c.yes)
	}
	*c.second = value == c.yes
	return nil
}
