import t from 'tap'
import * as iso from '../../src/iso/index.ts'
import { asciiPurchase } from './fixtures.ts'

t.test('MTIs', async (t) => {
  const mtis = ['0100', '0101', '0110', '0421', '0800']
  t.strictSame(mtis.map(iso.responseMti), ['0110', '0110', '0110', '0430', '0810'])
  t.strictSame(mtis.map(iso.withoutRepeat), ['0100', '0100', '0110', '0420', '0800'])
  t.strictSame(['0400', '0421'].map(iso.asRepeat), ['0401', '0421'])
  t.strictSame(mtis.filter(iso.isResponse), ['0110'])
  t.strictSame(mtis.filter(iso.isRepeat), ['0101', '0421'])
})

t.test('DE7 is UTC, and follows a clock that steps back', async (t) => {
  const newYear = Date.parse('2027-01-01T00:00:00Z')
  const times = [0, 999, 1000, -1].map((ms) => iso.transmissionTime(newYear + ms))
  t.strictSame(times, ['0101000000', '0101000000', '0101000001', '1231235959'])
})

t.test('DE90', async (t) => {
  const original = { mti: '0100', stan: '000457', transmissionTime: '1020180735', acquirerId: '123456' }
  const de90 = iso.originalData(original)
  t.equal(de90, '010000045710201807350000012345600000000000')
  t.strictSame(iso.parseOriginalData(de90), {
    ...original,
    acquirerId: '00000123456',
    forwarderId: '00000000000',
  })
})

t.test('the card is found in DE2, track 2 or track 1', async (t) => {
  const pan = '4111111111111111'
  const cards = [
    { 2: pan, 14: '2812', 35: '5555555555554444=3001' },
    { 2: '', 35: `${pan}=2812101` },
    { 35: `${pan}D2812101` },
    { 35: `;${pan}=2812101?` },
    { 35: `B${pan}D2812101F` },
    { 45: `%B${pan}^CARD/TEST^2812101?` },
    { 45: 'B4111 1111 1111 1111^ ^2812101' },
  ]
  for (const fields of cards) t.strictSame([iso.panOf(fields), iso.expiryOf(fields)], [pan, '2812'])
  t.equal(iso.expiryOf({ 35: `${pan}==101` }), undefined)
  t.equal(iso.panOf({ 35: `${pan}${pan}=2812` }), undefined)
  t.equal(iso.panOf({}), undefined)
})

t.test('a reply echoes the addressing fields and no card data', async (t) => {
  t.strictSame(iso.replyTo(asciiPurchase.message, { 4: '000000000100', 39: '10' }), {
    mti: '0210',
    fields: {
      3: '000000',
      4: '000000000100',
      7: '1020180735',
      11: '000457',
      39: '10',
      41: 'CAJA Ñ01',
      49: '928',
    },
  })
})
