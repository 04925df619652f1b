import t from 'tap'
import { parseHex } from '../../src/cli/parse-hex.ts'

t.test('hex as people paste it', async (t) => {
  const pastes = [
    '30AB00',
    '30 ab\r\n00\n',
    '0x30AB00',
    '{ 0x30, 0XAB, 0x00 }',
    '\\x30\\xab\\x00',
    '30:ab:00',
    '30-AB-00',
    '\ufeff"30ab00"',
  ]
  for (const paste of pastes) t.equal(parseHex(paste).toString('hex'), '30ab00', JSON.stringify(paste))
})

t.test('anything else is rejected, unquoted', async (t) => {
  t.throws(() => parseHex('30 3g'), /^character 5 is not a hex digit/)
  t.throws(() => parseHex('303'), /3 hex digits/)
  t.throws(() => parseHex(' \n'), /no hex digits/)
  t.throws(() => parseHex('0x1, 0x2'), /character 3 is half a byte/)
})
