package lazy

import "testing"

func TestABadPatternFailsTestsThatNeverUseIt(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("the pattern passed")
		}
	}()
	MustCompile(`(`)
}
