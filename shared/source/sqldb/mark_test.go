package sqldb

import (
	"slices"
	"testing"
	"time"

	"github.com/tidemark-sync/tidemark/shared/internal/errclass"
	"github.com/tidemark-sync/tidemark/shared/source"
	"github.com/tidemark-sync/tidemark/shared/source/sourcetest"
	"github.com/tidemark-sync/tidemark/shared/source/sqldb/sqltest"
)

func TestEditsArriveWhateverTheWritersClockSays(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqltest.Database) {
		wallClock := db.Pick("timestamp", "datetime(6)")
		for name, test := range map[string]struct {
			typeName, zone string
			offset         time.Duration
		}{
			"behind":       {db.InstantType(), "", -6 * time.Hour},
			"ahead":        {db.InstantType(), "", 6 * time.Hour},
			"west":         {wallClock, "", -10 * time.Hour},
			"east":         {wallClock, "", 14 * time.Hour},
			"west_named":   {wallClock, "Pacific/Honolulu", -10 * time.Hour},
			"east_named":   {wallClock, "Asia/Tokyo", 9 * time.Hour},
			"days_only":    {"date", "", -10 * time.Hour},
			"seconds_only": {db.Pick("timestamp(0)", "datetime"), "UTC", 0},
		} {
			t.Run(name, func(t *testing.T) {
				db.Do(t, "CREATE TABLE "+name+" (id int PRIMARY KEY, body text, at "+test.typeName+")")
				insert := func(id int, after time.Duration) {
					at := time.Now().UTC().Add(test.offset + after).Format("2006-01-02 15:04:05.999999")
					db.Do(t, "INSERT INTO "+name+" VALUES (?, '', ?)", id, at)
				}
				const day = 24 * time.Hour
				insert(1, -9*day)
				insert(2, -5*day)
				insert(3, 0)
				insert(4, 400*day)
				src := open(t, db.URL, Options{Table: name, TimestampColumn: "at", TimeZone: test.zone})
				first := sourcetest.List(t, src, "")

				insert(5, 0)
				insert(6, -time.Minute) // committed late
				db.Do(t, "INSERT INTO "+name+" VALUES (7, '', NULL)")
				ids := liveIDs(src, sourcetest.List(t, src, first.Mark))
				equal(t, "IDs", slices.DeleteFunc(ids, func(id string) bool { return id == "2" || id == "3" }), []string{"4", "5", "6", "7"})

				if age := time.Since(first.Records[db.Key("3")].Modified); test.zone != "" && age.Abs() > time.Minute {
					t.Errorf("a new row is %s old", age)
				}
			})
		}
	})
}

func TestMarkKeepsMicrosecondsAndExpiresWithTheColumns(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqltest.Database) {
		db.Do(t, "CREATE TABLE docs (id int PRIMARY KEY, body text, at "+db.Pick("timestamp", "datetime(6)")+")")
		db.Do(t, "INSERT INTO docs VALUES (1, '', '2020-01-01 08:00:00.123455'), (2, '', '2020-01-01 08:00:00.123456'), (3, '', ?)",
			db.Pick("-infinity", "0000-00-00"))
		options := Options{Table: "docs", TimestampColumn: "at"}
		src := open(t, db.URL, options)
		src.env.Overlap = 0
		mark := sourcetest.List(t, src, "").Mark
		equal(t, "IDs", liveIDs(src, sourcetest.List(t, src, mark)), []string{"2", "3"})

		db.Do(t, "ALTER TABLE docs ADD summary text")
		_, err := open(t, db.URL, options).ListKeys(t.Context(), source.ListRequest{Since: mark})
		wantError(t, err, errclass.ErrCursorExpired, "columns have changed")
	})
}

func TestNoLaterStampFallsBelowTheEarliestWhenClocksChange(t *testing.T) {
	zone, _ := time.LoadLocation("America/New_York")
	for _, start := range []time.Time{time.Date(2026, 11, 1, 0, 0, 0, 0, time.UTC), time.Date(2026, 3, 8, 0, 0, 0, 0, time.UTC)} {
		for now := start; now.Sub(start) < 12*time.Hour; now = now.Add(10 * time.Minute) {
			for later := now; later.Sub(now) < 6*time.Hour; later = later.Add(10 * time.Minute) {
				stamp := later.In(zone).Format(time.DateTime)
				for _, known := range []*time.Location{zone, nil} {
					if earliest := earliestStamp(kindWallClock, known, now).Format(time.DateTime); stamp < earliest {
						t.Fatalf("at %s the earliest stamp is %s, but %s follows", now, earliest, stamp)
					}
				}
			}
		}
	}
}
