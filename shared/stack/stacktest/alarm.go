package stacktest

// Alarm is an alarm as the template describes it.
type Alarm struct {
	MetricName, TreatMissingData string
	InsufficientDataActions      []string
}

// Alarms returns the stack's alarms by logical ID.
func (s *Stack) Alarms() (map[string]Alarm, error) {
	alarms := map[string]Alarm{}
	for id, r := range s.resources {
		if r.kind != "AWS::CloudWatch::Alarm" {
			continue
		}
		var alarm Alarm
		if err := s.Properties(id, &alarm); err != nil {
			return nil, err
		}
		alarms[id] = alarm
	}
	return alarms, nil
}
