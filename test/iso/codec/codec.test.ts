import { inspect } from 'node:util'
import { pino } from 'pino'
import t from 'tap'
import {
  DecodeError,
  decode,
  defineDialect,
  EncodeError,
  encode,
  loadDialect,
} from '../../../src/iso/index.ts'
import {
  asciiPurchase,
  captureError,
  ebcdicPurchase,
  fixtures,
  formatHex,
  parseHex,
  terminalPurchase,
} from '../fixtures.ts'

const ascii = loadDialect('iso87-ascii')
const encodeTextHex = (text) => formatHex(Buffer.from(text, 'latin1'))

/** A dialect whose only field is number 2, and the bytes that come before that field. */
const defineSingleField = (field, rest = {}) => defineDialect({ mti: 'bcd', ...rest, fields: { 2: field } })
const headerHex = '01004000000000000000'

t.test('the fixtures round-trip', async (t) => {
  for (const { name, dialect, bytes, message } of fixtures) {
    t.strictSame(decode(dialect, bytes), message, name)
    t.equal(formatHex(encode(dialect, message)), formatHex(bytes), name)
  }
})

t.test('each layout of a field round-trip', async (t) => {
  const packed = { type: 'n', length: 19, prefix: 2, encoding: 'bcd', prefixEncoding: 'bcd' }
  const amount = { type: 'x+n', length: 4, encoding: 'bcd' }
  const hexText = { type: 'b', length: 9, prefix: 2, encoding: 'hex' }
  const layouts = [
    [packed, '123', '03123F'],
    [{ ...packed, bcdPad: 'left', bcdFiller: '0' }, '123', '030123'],
    [{ ...packed, prefix: 3 }, '', '0000'],
    [{ ...packed, prefixCounts: 'bytes' }, '123', '02123F'],
    [{ ...packed, prefixCounts: 'bytes' }, '1230', '021230'],
    [{ ...packed, prefixCounts: 'bytes', bcdPad: 'left' }, '123', '02F123'],
    [{ ...packed, prefixCounts: 'bytes', bcdFiller: '0', length: 3 }, '123', '021230'],
    [{ ...packed, prefixEncoding: 'binary' }, '123456789012', '0C123456789012'],
    [{ ...packed, prefixEncoding: 'ebcdic' }, '12', 'F0F212'],
    [amount, 'C1234', '431234'],
    [{ ...amount, length: 3 }, 'D123', '440123'],
    [{ ...amount, signEncoding: 'ebcdic' }, 'D1234', 'C41234'],
    [{ ...amount, signEncoding: 'nibble' }, 'C1234', '0C1234'],
    [{ ...amount, signEncoding: 'nibble', bcdPad: 'right' }, 'D1234', 'D12340'],
    [{ ...amount, encoding: 'ascii' }, '00000', encodeTextHex('00000')],
    [hexText, 'AB01', encodeTextHex('02AB01')],
    [{ ...hexText, prefixCounts: 'characters' }, 'AB01', encodeTextHex('04AB01')],
    [{ ...hexText, encoding: 'hex-ebcdic', prefixEncoding: 'ebcdic' }, 'AB', 'F0F1C1C2'],
    [{ type: 'an', length: 6 }, 'A-1   ', encodeTextHex('A-1   ')],
    [{ type: 'ans', length: 999, prefix: 3 }, 'Ñ\x1c\0'.repeat(50), `313530${'D11C00'.repeat(50)}`],
    [{ type: 'ans', length: 3, encoding: 'ebcdic' }, '[^]', 'BAB0BB'],
  ]
  for (const [field, value, hex] of layouts) {
    const message = { mti: '0100', fields: { 2: value } }
    t.equal(formatHex(encode(defineSingleField(field), message)), headerHex + hex, JSON.stringify(field))
    t.strictSame(decode(defineSingleField(field), parseHex(headerHex + hex)), message)
  }
})

t.test('bitmaps', async (t) => {
  const message = { mti: '0110', fields: { 3: '000000', 5: '000000000001' } }
  const body = '000000000000000001'
  const forms = [
    [{}, '2800000000000000'],
    [{ secondaryBitmap: 'always' }, 'A8000000000000000000000000000000'],
    [{ secondaryBitmap: 'always', hexCase: 'lower' }, 'a8000000000000000000000000000000'],
    [{ bitmapBytes: 16 }, '28000000000000000000000000000000'],
  ]
  const plain = defineDialect({ extend: 'iso87-ascii', bitmap: 'hex' })
  for (const [keys, bitmap] of forms) {
    const dialect = defineDialect({ extend: 'iso87-ascii', bitmap: 'hex', ...keys })
    const bytes = encode(dialect, message)
    t.equal(bytes.toString(), `0110${bitmap}${body}`)
    t.strictSame(decode(keys.bitmapBytes ? dialect : plain, bytes), message, 'reading needs no other setting')
  }
})

t.test(
  'a terminal reaches an EBCDIC host, and back, with track, PIN block and chip data intact',
  async (t) => {
    const atHost = encode(ebcdicPurchase.dialect, decode(terminalPurchase.dialect, terminalPurchase.bytes))
    t.strictSame(atHost, ebcdicPurchase.bytes)
    t.strictSame(
      encode(terminalPurchase.dialect, decode(ebcdicPurchase.dialect, atHost)),
      terminalPurchase.bytes,
    )
  },
)

t.test('track 2 separators and hex case', async (t) => {
  const encodeValue = (field, value, rest) =>
    formatHex(encode(defineSingleField(field, rest), { mti: '0100', fields: { 2: value } }))
  t.equal(encodeValue({ type: 'z', length: 6, encoding: 'bcd' }, ';12=3?'), `${headerHex}B12D3F`)
  t.equal(encodeValue({ type: 'z', length: 4, separator: '=' }, '12D3'), headerHex + encodeTextHex('12=3'))
  t.equal(encodeValue({ type: 'b', length: 1 }, 'af'), `${headerHex}AF`)
  const hexText = { type: 'b', length: 1, encoding: 'hex' }
  t.equal(encodeValue(hexText, 'af'), headerHex + encodeTextHex('AF'))
  t.equal(encodeValue(hexText, 'AF', { hexCase: 'lower' }), headerHex + encodeTextHex('af'))
  t.equal(decode(defineSingleField(hexText), parseHex(headerHex + encodeTextHex('af'))).fields[2], 'AF')
})

t.test('headroom is left before the message, and results share no buffer', async (t) => {
  const first = encode(ascii, asciiPurchase.message, 7)
  encode(ascii, { mti: '0800', fields: { 11: '000001', 70: undefined } })
  t.strictSame(first.subarray(7), asciiPurchase.bytes)
})

t.test('the largest message that a dialect allows', async (t) => {
  const numbers = Array.from({ length: 127 }, (_, index) => index + 2)
  const fillFields = (value) => Object.fromEntries(numbers.map((number) => [number, value]))
  const dialect = defineDialect({
    bitmap: 'hex',
    fields: fillFields({ type: 'b', length: 9999, prefix: 4, encoding: 'hex' }),
  })
  const message = { mti: '0100', fields: fillFields('A5'.repeat(9999)) }
  t.ok(JSON.stringify(decode(dialect, encode(dialect, message))) === JSON.stringify(message))
})

t.test('an invalid field value is rejected', async (t) => {
  const invalidCases = [
    [{ 4: '125000' }, 4, /exactly 12 characters, not 6/],
    [{ 41: 'CAJA1' }, 41, /exactly 8/],
    [{ 41: 'CAJA00001' }, 41, /exactly 8/],
    [{ 2: '4'.repeat(20) }, 2, /at most 19/],
    [{ 2: '4111 1111' }, 2, /not a digit, at position 5/],
    [{ 38: 'AÑ1234' }, 38, /not printable ASCII/],
    [{ 62: '5 €' }, 62, /not Latin-1/],
    [{ 62: `${'x'.repeat(100)}€` }, 62, /not Latin-1, at position 101/],
    [{ 55: 'ABC' }, 55, /half a byte/],
    [{ 55: 'XY' }, 55, /not a hex digit/],
    [{ 28: '100000000' }, 28, /C or D/],
    [{ 28: 'C0000000D' }, 28, /C or D/],
    [{ 4: 125000 }, 4, /must be a string/],
    [{ 4: null }, 4, /must be a string/],
    ...['0', '1', '129', '02', '4111111111111111'].map((key) => [
      { [key]: '1' },
      undefined,
      /from 2 to 128$/,
    ]),
  ]
  for (const [fields, field, message] of invalidCases) {
    const error = captureError(() => encode(ascii, { mti: '0100', fields }))
    t.ok(error instanceof EncodeError)
    t.match(error, { field, message })
  }
  t.throws(() => encode(ascii, { mti: '100', fields: {} }), /the MTI takes exactly 4/)
  t.throws(
    () => encode(defineSingleField({ type: 'n', length: 1 }), { mti: '0100', fields: { 3: '1' } }),
    /3 is not in dialect/,
  )
  const countsBytes = defineSingleField({
    type: 'n',
    length: 19,
    prefix: 2,
    encoding: 'bcd',
    prefixCounts: 'bytes',
    bcdFiller: '0',
  })
  t.throws(() => encode(countsBytes, { mti: '0100', fields: { 2: '123' } }), /bcdFiller: F/)
})

t.test('decoding is strict, and names field and offset', async (t) => {
  const text = { type: 'n', length: 4, prefix: 2 }
  const packed = { ...text, encoding: 'bcd', prefixEncoding: 'bcd' }
  const errorCases = [
    [text, encodeTextHex('0412'), 12, /truncated/],
    [text, encodeTextHex('0'), 10, /truncated/],
    [text, encodeTextHex('0x1'), 11, /prefix that is not digits/],
    [text, encodeTextHex('0512345'), 10, /above its maximum of 4/],
    [text, encodeTextHex('021x'), 13, /not a digit/],
    [text, encodeTextHex('0112'), 13, /has 1 byte after it/],
    [packed, '021A', 11, /not a digit/],
    [packed, '030120', 12, /filler/],
    [{ type: 'x+n', length: 2, encoding: 'bcd' }, '5812', 10, /not a sign/],
    [
      { type: 'b', length: 4, prefix: 1, encoding: 'hex', prefixCounts: 'characters' },
      encodeTextHex('1A'),
      10,
      /half a byte/,
    ],
  ]
  for (const [field, hex, offset, message] of errorCases) {
    const error = captureError(() => decode(defineSingleField(field), parseHex(headerHex + hex)))
    t.ok(error instanceof DecodeError)
    t.match(error, { field: 2, offset, message })
  }
  t.throws(
    () => decode(defineSingleField(text), parseHex('0100 2000000000000000 00')),
    /field 3 .* not in dialect/,
  )
})

t.test('a decode error keeps what was read, hidden from loggers', async (t) => {
  const error = captureError(() => decode(ascii, asciiPurchase.bytes.subarray(0, -1)))
  const { 55: _, ...read } = asciiPurchase.message.fields
  t.strictSame(error.partial, { mti: '0200', fields: read })
  t.equal(captureError(() => decode(ascii, Buffer.from('02'))).partial, undefined)

  let logged = ''
  pino({}, { write: (line) => (logged += line) }).error(error)
  t.match(logged, /field 55/)
  t.notMatch(logged + inspect(error, { depth: 9 }) + JSON.stringify(error), /41111111/)
})

t.test('long text has the bytes of its characters, in any mix of code pages', async (t) => {
  const latin1 = String.fromCharCode(...Array(256).keys())
  for (const extend of ['iso87-ascii', 'iso87-ebcdic']) {
    for (const encoding of ['ascii', 'ebcdic', 'ebcdic1047']) {
      const dialect = defineDialect({
        extend,
        fields: { 62: { type: 'ans', length: 999, prefix: 3, encoding } },
      })
      const encodeValue = (value) =>
        encode(dialect, { mti: '0100', fields: { 62: value } }).subarray(-value.length)
      // Adjacent lengths, since long text is translated eight bytes at a time.
      for (const length of [121, 127, 128, 256]) {
        const value = latin1.slice(0, length)
        const message = { mti: '0100', fields: { 52: '0123456789ABCDEF', 62: value, 63: 'NEXT' } }
        const label = `${length} characters of ${encoding} in ${extend}`
        t.same(encodeValue(value), Buffer.concat([...value].map(encodeValue)), label)
        t.strictSame(decode(dialect, encode(dialect, message)), message, label)
      }
      t.throws(() => encodeValue(`${'A'.repeat(99)}€`), { message: /not Latin-1, at position 100/ })
    }
  }
})
