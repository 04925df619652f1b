import t from 'tap'
import { defineDialect, loadDialect, maskCardData, maskFields, maskPan } from '../../../src/iso/index.ts'
import { truncatePan } from '../../../src/iso/masking/mask.ts'

const dialect = loadDialect('iso87-ascii')
const pan = '4111111111111111'
const cardFields = { 14: '2812', 35: `${pan}=2812`, 48: '123', 52: '0123456789ABCDEF', 55: `5A08${pan}` }
const masked = { 2: '411111******1111', 14: '****', 35: '****', 48: '****', 52: '****', 55: '****' }
const fields = { 2: pan, 4: '000000125000', 62: 'V12345678', ...cardFields }

t.test('a PAN shows its BIN and last four at most', async (t) => {
  t.equal(maskPan('378282246310005'), '378282*****0005')
  for (const odd of ['', '1234567890', `${pan}=2812`, pan + pan]) t.equal(maskPan(odd), '****')
})

t.test('truncatePan and maskPan show the same digits at every PAN length', async (t) => {
  const expectedMasks = [
    '1234****9012',
    '12345****0123',
    '123456****1234',
    '123456*****2345',
    '123456******3456',
    '123456*******4567',
    '123456********5678',
    '123456*********6789',
  ]
  for (const expected of expectedMasks) {
    const digits = '1234567890123456789'.slice(0, expected.length)
    const [bin, last4] = expected.split(/\*+/)
    t.equal(maskPan(digits), expected)
    t.strictSame(truncatePan(digits), { bin, last4 })
  }
  for (const invalid of ['', '12345678901', `${pan}2812`])
    t.strictSame(truncatePan(invalid), { bin: '', last4: '' })
})

t.test('logs get only the allow-list', async (t) => {
  t.strictSame(maskFields(dialect, fields), { ...masked, 4: '000000125000', 62: '****' })
})

t.test('a reader gets private fields too, unless they hold a card number', async (t) => {
  t.strictSame(maskCardData(dialect, fields), { ...masked, 4: '000000125000', 62: 'V12345678' })
  const binary = defineDialect({ extend: 'iso87-ascii', fields: { 63: { type: 'b' } } })
  const embeddedPans = {
    2: pan,
    61: `0016${pan}2812`,
    62: 'to 5555555555554444',
    63: Buffer.from(pan).toString('hex'),
  }
  t.strictSame(maskCardData(binary, embeddedPans), { 2: masked[2], 61: '****', 62: '****', 63: '****' })
})

t.test('a card number is found in EBCDIC bytes, and under a BIN that starts with 8', async (t) => {
  const ebcdic = defineDialect({ extend: 'iso87-ebcdic', fields: { 62: { type: 'b' }, 63: { type: 'b' } } })
  const privateFields = { 61: '8171999927660000', 62: 'F1F2F3', 63: pan.replaceAll(/\d/g, 'F$&') }
  t.strictSame(maskCardData(ebcdic, privateFields), { 61: '****', 62: 'F1F2F3', 63: '****' })
})
