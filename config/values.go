package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/docload/docload/loader"
	"github.com/docload/docload/loader/source"
)

// setter is a pflag.Value. Its errors never repeat the value, which may be a secret.
type setter struct {
	set    func(string) error
	isList bool
	// assignments is the list that it adds to, if that has items of the form PATH=VALUE.
	assignments *[]string
}

func (s setter) Set(text string) error { return s.set(text) }
func (setter) String() string          { return "" }
func (setter) Type() string            { return "value" }

func parsed[T any](target *T, parse func(string) (T, error)) setter {
	return setter{set: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

var errEmpty = errors.New("it is empty; give a value or leave it out")

func text[T ~string](target *T) setter {
	return parsed(target, func(text string) (T, error) {
		if text == "" { // as when a script's variable is unset
			return "", errEmpty
		}
		return T(text), nil
	})
}

func choice[T ~string](target *T, allowed ...T) setter {
	return parsed(target, func(text string) (T, error) {
		if !slices.Contains(allowed, T(text)) {
			return *target, fmt.Errorf("write one of %q", allowed)
		}
		return T(text), nil
	})
}

func toggle(target *bool) setter {
	return parsed(target, func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return false, errors.New("write true or false")
	})
}

func whole[T int | int64](target *T, least int64) setter {
	return parsed(target, func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 62)
		if err != nil || n < least {
			return 0, fmt.Errorf("write a whole number of at least %d", least)
		}
		return T(n), nil
	})
}

func positive[T int | int64](target *T) setter { return whole(target, 1) }

func count(target *int64) setter { return whole(target, 0) }

// days takes 0 for none, which a Job writes as a negative number.
func days(target *int) setter {
	return parsed(target, func(text string) (int, error) {
		n, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return 0, errors.New("write a number of days, such as 0 or 30")
		}
		return cmp.Or(int(n), -1), nil
	})
}

func size[T int | int64](target *T) setter {
	return parsed(target, func(text string) (T, error) {
		n, err := humanize.ParseBytes(text)
		if err != nil || n == 0 || n > math.MaxInt {
			return 0, errors.New("write a size such as 4096, 500KB or 1GiB")
		}
		return T(n), nil
	})
}

func rate(target *float64) setter {
	return parsed(target, func(text string) (float64, error) {
		if f, err := strconv.ParseFloat(strings.TrimSuffix(text, "/s"), 64); err == nil && f > 0 {
			return f, nil
		}
		return 0, errors.New("write a number above 0")
	})
}

func parseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil && d > 0 {
		return d, nil
	}
	return 0, errors.New("write a time such as 30s, 5m or 1h")
}

func duration(target *time.Duration) setter { return parsed(target, parseDuration) }

func patience(target *time.Duration) setter {
	return parsed(target, func(text string) (time.Duration, error) {
		if d, err := time.ParseDuration(text); err == nil && d == 0 {
			return -1, nil // 0 would mean the default
		}
		return parseDuration(text)
	})
}

func threshold(target **loader.Threshold) setter {
	return parsed(target, func(text string) (*loader.Threshold, error) {
		number, isPercent := strings.CutSuffix(text, "%")
		f, err := strconv.ParseFloat(number, 64)
		if err == nil && f >= 0 && (isPercent && f <= 100 || !isPercent && f == math.Trunc(f)) {
			return &loader.Threshold{Value: f, IsPercent: isPercent}, nil
		}
		return nil, errors.New("write a count such as 1000, or a percentage such as 0.5%")
	})
}

func selection(target *source.Selection) setter {
	return setter{isList: true, set: func(text string) error {
		more, err := source.ParseSelection(text)
		*target = append(*target, more...)
		return err
	}}
}

func zone(target **time.Location) setter { return parsed(target, time.LoadLocation) }

// repeated adds to a list each time it is set.
func repeated(target *[]string, split func(string) []string) setter {
	return setter{isList: true, set: func(text string) error {
		switch {
		case text == "":
			return errEmpty
		case split == nil:
			*target = append(*target, text)
		default:
			*target = append(*target, split(text)...)
		}
		return nil
	}}
}

func assignments(target *[]string, split func(string) []string) setter {
	s := repeated(target, split)
	s.assignments = target
	return s
}

// mergingWithGiven returns a setter for the job file, once a flag or a variable has given some assignments. So one --type
// does not drop all the file's other types.
func (s setter) mergingWithGiven() setter {
	given := slices.Clone(*s.assignments)
	var inFile []string
	return setter{isList: true, set: func(text string) error {
		*s.assignments = inFile
		err := s.set(text)
		inFile = *s.assignments
		*s.assignments = mergeByPath(inFile, given)
		return err
	}}
}

// mergeByPath puts each given assignment in the place of the file's to that path, as later ones may depend on it.
// The other given ones come last.
func mergeByPath(inFile, given []string) (merged []string) {
	isPlaced := map[string]bool{}
	for _, own := range inFile {
		path := pathOf(own)
		instead := slices.DeleteFunc(slices.Clone(given), func(other string) bool { return pathOf(other) != path })
		switch {
		case len(instead) == 0:
			merged = append(merged, own)
		case !isPlaced[path]:
			merged = append(merged, instead...)
		}
		isPlaced[path] = true
	}
	return append(merged, slices.DeleteFunc(slices.Clone(given), func(other string) bool { return isPlaced[pathOf(other)] })...)
}

func pathOf(assignment string) string {
	path, _, _ := strings.Cut(assignment, "=")
	return strings.TrimSpace(path)
}

func names(target *[]string) setter {
	return repeated(target, func(text string) (names []string) {
		for name := range strings.SplitSeq(text, ",") {
			names = append(names, strings.TrimSpace(name))
		}
		return names
	})
}

// splitAssignments parts "a=int,b=date(MMM D, YYYY)" at the commas that start another assignment.
func splitAssignments(text string) (assignments []string) {
	for part := range strings.SplitSeq(text, ",") {
		last := len(assignments) - 1
		if last >= 0 && (!strings.Contains(part, "=") || !strings.Contains(assignments[last], "=")) {
			assignments[last] += "," + part
		} else {
			assignments = append(assignments, strings.TrimLeft(part, " "))
		}
	}
	return assignments
}

var shardForm = regexp.MustCompile(`^(\d{1,6}|auto)(?:/(\d{1,6}))?$`)

// schedulers pairs the variables that give a worker's index and, where there is one, the number of workers.
var schedulers = [][2]string{
	{"JOB_COMPLETION_INDEX", "JOB_COMPLETIONS"},
	{"CLOUD_RUN_TASK_INDEX", "CLOUD_RUN_TASK_COUNT"},
	{"AWS_BATCH_JOB_ARRAY_INDEX", "AWS_BATCH_JOB_ARRAY_SIZE"},
}

func shard(target *loader.Shard) setter {
	return parsed(target, func(text string) (loader.Shard, error) {
		parts := shardForm.FindStringSubmatch(text)
		if parts == nil {
			return loader.Shard{}, errors.New("write I/N, as in 0/4, or auto or auto/N")
		}
		index, workers := parts[1], parts[2]
		for _, variables := range schedulers {
			if given := os.Getenv(variables[0]); index == "auto" && given != "" {
				index = given
				if workers == "" {
					workers = os.Getenv(variables[1])
				}
			}
		}
		i, indexErr := strconv.Atoi(index)
		n, countErr := strconv.Atoi(workers)
		switch {
		case indexErr != nil:
			return loader.Shard{}, errors.New("auto needs JOB_COMPLETION_INDEX, " +
				"CLOUD_RUN_TASK_INDEX or AWS_BATCH_JOB_ARRAY_INDEX, and none is set to a number")
		case countErr != nil || n == 0:
			return loader.Shard{}, errors.New("the number of workers is not known; write I/N or auto/N")
		}
		return loader.Shard{Index: i, Count: n}, nil
	})
}

// markers is a list that may be empty, which is not the same as none given.
func markers(target *[]string) setter {
	return setter{isList: true, set: func(text string) error {
		listed := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
		*target = append(append([]string{}, *target...), listed...)
		return nil
	}}
}
