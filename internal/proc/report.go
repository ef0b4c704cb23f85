package proc

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const noLandlock = "this system has no Landlock (it needs Linux 5.13 or later, and gVisor has none)"

// Warning says what the sandbox does not protect on this system, or "".
func (s *Sandbox) Warning() string { return joinNonEmpty("; ", s.filesWarning(), s.portsWarning()) }

func (s *Sandbox) filesWarning() string {
	const open = "steps can read the server's files and other teams' checkouts"
	switch {
	case s.config.Mode == Off:
		return "the sandbox is off: " + open
	case s.abi == 0:
		return noLandlock + ", so there is no sandbox: " + open
	}
	var gaps []string
	if s.abi < abiRefer {
		gaps = append(gaps, "before Linux 5.19 the sandbox refuses to rename or hard-link a file into another directory")
	}
	// Read-only mounts and a PID namespace close the other two.
	if s.abi < abiTruncate && s.namespaces == noNamespaces {
		gaps = append(gaps, "before Linux 6.2 the sandbox cannot stop a step from truncating files")
	}
	if s.abi < abiSignals && s.namespaces != allNamespaces {
		gaps = append(gaps, "before Linux 6.12 the sandbox cannot stop a step from signalling the server")
	}
	if len(s.incompleteHome) > 0 {
		gaps = append(gaps, "HOME is too large to copy for each command, so parts of it are read-only to steps; if they must write there, add "+copyFlag(s.incompleteHome))
	}
	return strings.Join(gaps, "; ")
}

// Summary says in one line what is confined.
func (s *Sandbox) Summary() string {
	if len(s.ports) > 0 {
		return s.filesSummary() + "; steps connect only to TCP " + listPorts(s.ports)
	}
	return s.filesSummary()
}

func (s *Sandbox) filesSummary() string {
	const withoutNamespaces = "Landlock without namespaces (%v): each command has its own copy of HOME, and cannot write /tmp, /var/tmp or /dev/shm"
	switch {
	case s.abi == 0:
		return "nothing is confined"
	case s.namespaces == allNamespaces:
		return "Landlock and namespaces: each command has its own HOME, /tmp, /var/tmp, /dev/shm and /proc"
	case s.namespaces == mountNamespaces:
		return "Landlock and namespaces: each command has its own HOME, /tmp, /var/tmp and /dev/shm, but shares /proc"
	case s.config.Mode == Landlock:
		return fmt.Sprintf(withoutNamespaces, "--sandbox=landlock")
	}
	return fmt.Sprintf(withoutNamespaces, strings.ReplaceAll(s.noNamespaces.Error(), "\n", "; "))
}

// Hint returns advice, in Markdown, if the sandbox may be why a step with this
// output failed. Otherwise it returns "".
func (s *Session) Hint(output string) string {
	portHint, rest := s.splitPortHint(output)
	return joinNonEmpty(" ", s.limitHint(), portHint, s.fileHint(rest))
}

func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func (s *Session) limitHint() string {
	if err := s.stoppedInBackground.Load(); err != nil {
		return "What an earlier step left in the background was " + err.Error() + "."
	}
	return ""
}

func (s *Session) fileHint(output string) string {
	refusals := regexp.MustCompile(`(?im)^.*(permission denied|operation not permitted|read-only file system).*$`).FindAllString(output, 100)
	switch {
	case !s.Confined():
		return ""
	case s.sandbox.abi < abiRefer && strings.Contains(strings.ToLower(output), "cross-device link"):
		return "Before Linux 5.19, the sandbox refuses to rename or hard-link a file into another directory. Copy the file, or use `mv`."
	case len(refusals) == 0:
		return ""
	}
	const more = "If this one needs another directory, the platform team can open it with `--sandbox-write`, or a private one with `pass_paths`."
	if s.keeper != nil {
		return "Steps run in a sandbox, and write only to the checkout, `$HOME`, `$TMPDIR`, `/tmp`, `/var/tmp` and `/dev/shm`. " + more
	}
	hints := []string{"Steps run in a sandbox, and write only to the checkout, `$TMPDIR` and `$HOME`.", more}
	refused := strings.Join(refusals, "\n")
	hints = append(hints, s.homeHints(refused)...)
	refused = strings.ReplaceAll(refused, s.sandbox.config.Temp, "$TMPDIR")
	if strings.Contains(output, "SemLock") { // Python's error does not name the path
		refused += " /dev/shm"
	}
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		if regexp.MustCompile(`(?m)(^|[^\w./-])`+dir+`($|[^\w.-])`).MatchString(refused) && s.sandbox.Forbids(dir) {
			hints = append(hints, fmt.Sprintf("This server runs without namespaces, so `%[1]s` needs `--sandbox-write=%[1]s`, which shares it between all teams.", dir))
		}
	}
	return strings.Join(hints, " ")
}

// homeHints explains the read-only parts of a copy of HOME.
func (s *Session) homeHints(refused string) (hints []string) {
	// A tool that resolves links names the server's own HOME.
	mentions := func(name string) bool {
		homes := regexp.QuoteMeta(s.homeCopy()) + "|" + regexp.QuoteMeta(resolve(s.sandbox.home))
		return regexp.MustCompile(`(?m)(` + homes + `)` + regexp.QuoteMeta(strings.ToValidUTF8(name, "?")) + `($|[^\w.-])`).MatchString(refused)
	}
	if slices.ContainsFunc([]string{"/.terraform.d", "/.local/share/terraform", "/.local/share/opentofu"}, mentions) {
		hints = append(hints, "Provider directories in HOME are read-only.")
	}
	// A refusal may give a relative path, or none.
	names := slices.DeleteFunc(slices.Clone(s.incompleteHome), func(name string) bool { return !mentions(name) })
	if len(names) == 0 {
		names = s.incompleteHome
	}
	if len(names) > 0 {
		hints = append(hints, "Parts of HOME are read-only, because it is too large to copy for each command. `"+copyFlag(names)+"` makes them writable, and shares nothing between teams.")
	}
	return hints
}

// copyFlag returns the flag that has these names of a homeCopy copied whole.
func copyFlag(names []string) string {
	const most = 8
	if len(names) > most {
		return "--sandbox-copy=~/"
	}
	return "--sandbox-copy=~" + strings.Join(names, ",~")
}
