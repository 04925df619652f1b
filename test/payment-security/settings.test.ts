import { join } from 'node:path'
import t from 'tap'
import { buildMacSettings, startSecureScenario } from './support.ts'

function writeDialect(t, fields) {
  return join(t.testdir({ 'host.json': JSON.stringify({ extend: 'iso87-ascii', fields }) }), 'host.json')
}

const pin = { key: 'shop-pin' }

for (const [title, fields, listener, expected] of [
  [
    'a MAC that fits DE64 but not DE128, where a reversal has it',
    { 64: { length: 16 } },
    { mac: buildMacSettings('shop-mac', { encoding: 'hex' }) },
    /mac does not fit the dialect \(field 128 takes exactly 16 hex digits, not 32\)/,
  ],
  [
    'a third bitmap without DE192',
    { 130: { type: 'an', length: 2 } },
    { mac: buildMacSettings('shop-mac') },
    /field 192 holds the MAC, but is not in dialect host/,
  ],
  [
    'a binary field that is too short for a key block',
    { 125: { type: 'b', length: 48 } },
    { pin, keyExchange: { kek: 'shop-tmk', format: 'tr31' } },
    /has field 125, which must hold at least 80 bytes/,
  ],
  [
    'a key exchange code that is shorter than its field',
    {},
    { pin, keyExchange: { kek: 'shop-tmk', code: '11' } },
    /has code 11, which does not fit codeField 70/,
  ],
]) {
  t.test(`the daemon does not start with ${title}`, (t) =>
    t.rejects(
      startSecureScenario(t, { listener: { ...listener, dialect: writeDialect(t, fields) } }),
      expected,
    ),
  )
}

for (const [side, kek] of [
  ['issuer', 'bank-zmk'],
  ['listener', 'shop-tmk'],
]) {
  t.test(`the daemon does not start if the ${side} exchanges a key that the other side uses`, (t) =>
    t.rejects(
      startSecureScenario(t, { issuer: { pin }, listener: { pin }, [side]: { pin, keyExchange: { kek } } }),
      /keyExchange cannot be used: it replaces key "shop-pin", which \w+\[0\] also uses/,
    ),
  )
}
