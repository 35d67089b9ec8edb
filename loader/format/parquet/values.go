package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/docload/docload/loader/document"
)

// A converter appends the data of a value. With a fault it still appends a form of it, for the reject.
type converter func(dst []byte, v *parquet.Value) (_ []byte, _ bsoncore.Type, fault error)

// leaf is what a column's values become.
type leaf struct {
	typeName  string
	convert   converter
	mayBeText bool // they are bytes of which the schema says no more
	isTyped   bool // by --type
}

func isMarkedText(e meta.SchemaElement) bool {
	switch e.LogicalType.Value.(type) {
	case *meta.StringType, *meta.EnumType, *meta.JsonType:
		return true
	}
	return (&element{SchemaElement: e}).is(deprecated.UTF8, deprecated.Enum, deprecated.Json)
}

// logicalType returns an element's, or the one that its older annotation stands for.
func logicalType(e *element) meta.LogicalTypeValue {
	milli := meta.TimeUnit{Value: &meta.MilliSeconds{}}
	micro := meta.TimeUnit{Value: &meta.MicroSeconds{}}
	switch {
	case e.LogicalType.Value != nil:
		return e.LogicalType.Value
	case e.is(deprecated.Decimal):
		return &meta.DecimalType{Scale: e.Scale.V}
	case e.is(deprecated.Date):
		return &meta.DateType{}
	case e.is(deprecated.TimeMillis):
		return &meta.TimeType{Unit: milli}
	case e.is(deprecated.TimeMicros):
		return &meta.TimeType{Unit: micro}
	case e.is(deprecated.TimestampMillis):
		return &meta.TimestampType{Unit: milli}
	case e.is(deprecated.TimestampMicros):
		return &meta.TimestampType{Unit: micro}
	case e.is(deprecated.Uint32, deprecated.Uint64):
		return &meta.IntType{}
	}
	return nil
}

func leafOf(e *element) leaf {
	switch logical := logicalType(e).(type) {
	case *meta.DecimalType:
		if logical.Scale == 0 { // as Snowflake writes every integer
			return leaf{typeName: "int", convert: decimal(0)}
		}
		return leaf{typeName: "decimal", convert: decimal(logical.Scale)}
	case *meta.DateType:
		return leaf{
			typeName: "date",
			convert:  instant(func(v *parquet.Value) time.Time { return time.Unix(secondsPerDay*signed(v), 0) }),
		}
	case *meta.TimestampType:
		at := clockOf(logical.Unit)
		return leaf{typeName: "date", convert: instant(func(v *parquet.Value) time.Time { return at(signed(v)) })}
	case *meta.TimeType:
		return leaf{typeName: "string", convert: timeOfDay(clockOf(logical.Unit))}
	case *meta.IntType:
		if !logical.IsSigned {
			return leaf{typeName: "int", convert: unsigned}
		}
	case *meta.UUIDType:
		return leaf{typeName: "uuid", convert: bytesOf(bson.TypeBinaryUUID)}
	case *meta.Float16Type:
		return leaf{
			typeName: "double",
			convert:  double(func(v *parquet.Value) float64 { return halfFloat(binary.LittleEndian.Uint16(v.ByteArray())) }),
		}
	}
	return physicalLeaf(e)
}

func physicalLeaf(e *element) leaf {
	switch physical := e.Type.V; {
	case isMarkedText(e.SchemaElement):
		return leaf{typeName: "string", convert: text}
	case e.is(deprecated.Interval):
		return leaf{typeName: "object", convert: interval}
	case physical == meta.Boolean:
		return leaf{typeName: "bool", convert: boolean}
	case physical == meta.Int32, physical == meta.Int64:
		return leaf{typeName: "int", convert: integer}
	case physical == meta.Int96:
		return leaf{typeName: "date", convert: instant(julianTime)}
	case physical == meta.Float:
		return leaf{typeName: "double", convert: double(func(v *parquet.Value) float64 { return float64(v.Float()) })}
	case physical == meta.Double:
		return leaf{typeName: "double", convert: double((*parquet.Value).Double)}
	}
	isBare := e.Type.V == meta.ByteArray && e.LogicalType.Value == nil && !e.ConvertedType.Valid
	return leaf{typeName: "binary", convert: bytesOf(0), mayBeText: isBare}
}

func boolean(dst []byte, v *parquet.Value) ([]byte, bsoncore.Type, error) {
	return bsoncore.AppendBoolean(dst, v.Boolean()), bsoncore.TypeBoolean, nil
}

func signed(v *parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func integer(dst []byte, v *parquet.Value) ([]byte, bsoncore.Type, error) {
	dst, kind := document.AppendInt(dst, signed(v))
	return dst, kind, nil
}

func unsigned(dst []byte, v *parquet.Value) (_ []byte, kind bsoncore.Type, err error) {
	n := v.Uint64()
	if v.Kind() == parquet.Int32 {
		n = uint64(v.Uint32())
	}
	if n > math.MaxInt64 {
		return document.AppendNumber(dst, strconv.AppendUint(nil, n, 10))
	}
	dst, kind = document.AppendInt(dst, int64(n))
	return dst, kind, nil
}

func double(read func(*parquet.Value) float64) converter {
	return func(dst []byte, v *parquet.Value) ([]byte, bsoncore.Type, error) {
		f := read(v)
		if math.IsNaN(f) {
			f = document.NaN()
		}
		return bsoncore.AppendDouble(dst, f), bsoncore.TypeDouble, nil
	}
}

// halfFloat reads IEEE 754's binary16.
func halfFloat(bits uint16) (f float64) {
	switch exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff); {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		f = math.Ldexp(1<<10+fraction, exponent-25)
	case fraction == 0:
		f = math.Inf(1)
	default:
		f = math.NaN()
	}
	return math.Copysign(f, float64(int16(bits)))
}

var errManyDigits = errors.New("the number has more than the 34 digits that a decimal holds; keep it with --type PATH=string")

func decimal(scale int32) converter {
	return func(dst []byte, v *parquet.Value) (_ []byte, kind bsoncore.Type, err error) {
		var digits big.Int
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			digits.SetInt64(signed(v))
		} else if data := v.ByteArray(); digits.SetBytes(data).BitLen() == 8*len(data) && len(data) > 0 { // it is in two's complement
			digits.Sub(&digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		if scale == 0 && digits.IsInt64() {
			dst, kind = document.AppendInt(dst, digits.Int64())
			return dst, kind, nil
		}
		number, fits := bson.ParseDecimal128FromBigInt(&digits, -int(scale))
		if !fits {
			written := apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(&digits), -scale).String()
			return bsoncore.AppendString(dst, written), bsoncore.TypeString, errManyDigits
		}
		high, low := number.GetBytes()
		return bsoncore.AppendDecimal128(dst, high, low), bsoncore.TypeDecimal128, nil
	}
}

const secondsPerDay = 24 * 60 * 60

func clockOf(unit meta.TimeUnit) func(count int64) time.Time {
	switch unit.Value.(type) {
	case *meta.MilliSeconds:
		return time.UnixMilli
	case *meta.MicroSeconds:
		return time.UnixMicro
	}
	return func(nanoseconds int64) time.Time { return time.Unix(0, nanoseconds) }
}

// julianTime reads an INT96: the nanoseconds of a day, and then its Julian number.
func julianTime(v *parquet.Value) time.Time {
	const julianDayOf1970 = 2_440_588
	words := v.Int96()
	return time.Unix((int64(int32(words[2]))-julianDayOf1970)*secondsPerDay, int64(words[1])<<32|int64(words[0]))
}

func instant(read func(*parquet.Value) time.Time) converter {
	return func(dst []byte, v *parquet.Value) ([]byte, bsoncore.Type, error) {
		dst, kind := document.AppendExactTime(dst, read(v))
		return dst, kind, nil
	}
}

func timeOfDay(at func(int64) time.Time) converter {
	return func(dst []byte, v *parquet.Value) ([]byte, bsoncore.Type, error) {
		t := at(signed(v)).UTC()
		hours := t.Unix() / (60 * 60) // 24:00:00 is a time too
		return bsoncore.AppendString(dst, fmt.Sprintf("%02d%s", hours, t.Format(":04:05.999999999"))), bsoncore.TypeString, nil
	}
}

func interval(dst []byte, v *parquet.Value) ([]byte, bsoncore.Type, error) {
	dst, start := document.Open(dst)
	for i, name := range [...]string{"months", "days", "milliseconds"} {
		data, kind := document.AppendInt(nil, int64(binary.LittleEndian.Uint32(v.ByteArray()[4*i:])))
		dst = append(bsoncore.AppendHeader(dst, kind, name), data...)
	}
	return document.Close(dst, start), bsoncore.TypeEmbeddedDocument, nil
}

func bytesOf(subtype byte) converter {
	return func(dst []byte, v *parquet.Value) ([]byte, bsoncore.Type, error) {
		return bsoncore.AppendBinary(dst, subtype, v.ByteArray()), bsoncore.TypeBinary, nil
	}
}

func textOrBytes(dst []byte, v *parquet.Value) ([]byte, bsoncore.Type, error) {
	if !utf8.Valid(v.ByteArray()) {
		return bytesOf(0)(dst, v)
	}
	return document.AppendText(dst, v.ByteArray()), bsoncore.TypeString, nil
}

var errNotUTF8 = errors.New("the column is one of text, but this is not valid UTF-8; the reject has it as binary")

func text(dst []byte, v *parquet.Value) ([]byte, bsoncore.Type, error) {
	dst, kind, _ := textOrBytes(dst, v)
	if kind != bsoncore.TypeString {
		return dst, kind, errNotUTF8
	}
	return dst, kind, nil
}
