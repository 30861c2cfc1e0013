package stack_test

import (
	"strings"
	"testing"

	"github.com/tidemark-sync/tidemark/shared/stack/stacktest"
)

type parameters = map[string]string

func TestSubnetsAndSecurityGroupsGoTogether(t *testing.T) {
	for _, given := range []parameters{{"Subnets": "subnet-1,subnet-2"}, {"SecurityGroups": "sg-1"}} {
		s, err := stacktest.Deploy(t.Context(), stacktest.Options{Parameters: given})
		if err == nil {
			s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "both Subnets and SecurityGroups") {
			t.Errorf("%v gives %v", given, err)
		}
	}
}

func TestTheQueuesFitANewAccountsQuotaUnlessGivenMore(t *testing.T) {
	for _, test := range []struct {
		given parameters
		want  int
	}{
		{nil, 10},
		{parameters{"Targets": "true"}, 10},
		{parameters{"Targets": "true", "Concurrency": "3"}, 18},
		{parameters{"Concurrency": "20"}, 100},
	} {
		s := stacktest.Start(t, stacktest.Options{Parameters: test.given})
		if got := s.Concurrency(); got != test.want {
			t.Errorf("with %v the queues take %d invocations, want %d", test.given, got, test.want)
		}
		s.Sources.Bucket(inbox(s)).Put("a.txt", "a")
		if err := s.Notify(t.Context(), "Object Created", inbox(s), "a.txt"); err != nil {
			t.Fatal(err)
		}
		s.Run()
		published(t, s, 1)
	}
}

func TestTheFeedHasAnAlarmOnlyIfItHasAConsumer(t *testing.T) {
	for _, test := range []struct {
		given parameters
		want  bool
	}{
		{nil, true},
		{parameters{"Targets": "true"}, false},
		{parameters{"Targets": "true", "FeedConsumer": "true"}, true},
		{parameters{"FeedConsumer": "false"}, false},
	} {
		s := stacktest.Start(t, stacktest.Options{Parameters: test.given})
		alarms, err := s.Alarms()
		if _, watched := alarms["FeedAlarm"]; err != nil || watched != test.want || connect(t, s).FeedHasConsumer != test.want {
			t.Errorf("with %v the feed is watched: %t, %v", test.given, watched, err)
		}
	}
}

// CloudWatch judges an alarm as soon as it exists, minutes before the first report.
func TestNoAlarmRingsBeforeItHasDataYetSilenceIsReported(t *testing.T) {
	s := stacktest.Start(t, stacktest.Options{Parameters: parameters{"Targets": "true", "FeedConsumer": "true"}})
	alarms, err := s.Alarms()
	if err != nil {
		t.Fatal(err)
	}
	for id, alarm := range alarms {
		if alarm.TreatMissingData == "breaching" {
			t.Errorf("%s rings in a new stack", id)
		}
	}
	for _, id := range []string{"OverdueAlarm", "TargetAlarm"} {
		if alarm := alarms[id]; alarm.TreatMissingData != "missing" || len(alarm.InsufficientDataActions) == 0 {
			t.Errorf("%s tells no one when its function falls silent", id)
		}
	}
	if alarms["ListerAlarm"].MetricName != "Errors" {
		t.Error("no alarm rings for a lister that has never started")
	}
}
