package proc

import (
	"bytes"
	"encoding/base64"
	"encoding/gob"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// orderPrefix, with a number, names the variables that carry an order.
const orderPrefix = "SLUICE_LAUNCH_"

// order is what the server tells a launcher. It travels in the launcher's
// environment, the one private channel that terraform-exec leaves open. The
// command's own variables travel inside it, so that none of them (LD_PRELOAD,
// GODEBUG) acts on the launcher, which is not confined.
type order struct {
	Path   string
	Args   []string
	Dir    string
	Env    []string
	Merge  bool // stderr goes to stdout
	Grace  time.Duration
	Jail   *jail // nil if not confined
	Server int   // the pid of the server

	// Edit is set when a library starts the launcher and supplies Args.
	// Otherwise the launcher reports the exit code on reportFD.
	Edit *Edit
}

const reportFD = 3

// Edit changes the arguments that a library passes to a launcher.
type Edit struct {
	Remove []string // arguments to leave out
	Insert []string // arguments to add, before the last Tail ones
	Tail   int
	// Canned maps arguments, joined by spaces, to output that the launcher
	// prints in place of running the command.
	Canned map[string]string
}

func (e *Edit) apply(args []string) []string {
	args = slices.DeleteFunc(slices.Clone(args), func(a string) bool { return slices.Contains(e.Remove, a) })
	return slices.Insert(args, len(args)-e.Tail, e.Insert...)
}

func (o order) encode() (map[string]string, error) {
	const chunk = 96 << 10 // a variable must stay under 128 KiB
	var buf bytes.Buffer
	if err := gob.NewEncoder(&buf).Encode(o); err != nil {
		return nil, err
	}
	if buf.Len() > MaxEnvironment {
		return nil, fmt.Errorf("the variables and arguments come to over %d KiB, more than a process can be given; pass large values as files", MaxEnvironment>>10)
	}
	env := map[string]string{}
	for part := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, buf.Bytes()), chunk) {
		env[orderPrefix+strconv.Itoa(len(env))] = string(part)
	}
	return env, nil
}

// MaxEnvironment bounds a command's variables and arguments together, in
// bytes, so that their encoding fits the 2 MiB that Linux allows by default.
const MaxEnvironment = 1500 << 10

func isLauncher() bool { return os.Getenv(orderPrefix+"0") != "" }

func readOrder() (order, error) {
	var encoded strings.Builder
	for i := 0; os.Getenv(orderPrefix+strconv.Itoa(i)) != ""; i++ {
		encoded.WriteString(os.Getenv(orderPrefix + strconv.Itoa(i)))
	}
	var o order
	err := gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded.String()))).Decode(&o)
	return o, err
}
