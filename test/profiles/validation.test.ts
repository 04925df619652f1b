import t from 'tap'
import { startDaemon } from '../../src/app/daemon.ts'
import { loadConfig } from '../../src/config/load-config.ts'
import { silentLogger } from '../../src/runtime/logger.ts'
import { writeConfig } from '../support/scenario.ts'
import { compositeDialect, writeFiles } from './fixture-files.ts'

const files = {
  'dialect.yaml': compositeDialect,
  'binary.yaml': 'extend: iso87-ascii\nfields: { 48: { type: b } }',
  'numeric.yaml': 'extend: iso87-ascii\nfields: { 38: { type: n } }',
  'empty.mjs': 'export const other = 1',
  'throws.mjs': 'export function transformRequest() { throw new Error("no key") }',
  'number.mjs':
    'export const transformRequest = ({ mti, fields }) => ({ mti, fields: { ...fields, 62: 1 } })',
  'async.mjs': 'export async function transformResponse(message) { return message }',
}
const withFields = (message, fields) => `messages: { ${message}: { fields: { ${fields} } } }`
const withComposites = (message, fields) => `dialect: dialect.yaml\n${withFields(message, fields)}`

const errorsByProfile = [
  [
    withFields('purchase', '48.92: "{card.cvv}"'),
    /purchase\.fields\.48\.92 is not in dialect iso87-ascii; .*layout: tlv/,
  ],
  [
    withFields('purchase', '19: "4840"'),
    /purchase\.fields\.19 cannot be encoded in the purchase message .*; correct the template/,
  ],
  [withFields('request', '19: MX'), /request\.fields\.19 cannot be encoded in the purchase message/],
  [withFields('void', '19: MX'), /void\.fields\.19 cannot be encoded in the void message/],
  [withFields('other', '19: MX'), /other\.fields\.19 cannot be encoded in the other message/],
  [withFields('echo', '70: x'), /echo\.fields\.70 cannot be encoded in the echo message/],
  [
    withFields('reversal', '25: { value: "{reversal.reason}", map: { timeout: 1, requested: 400 } }'),
    /reversal\.fields\.25 cannot be encoded in the reversal message/,
  ],
  [
    withFields('reversal', '19: "{reversal.replacementAmount:12}"'),
    /reversal\.fields\.19 cannot be encoded in the reversal message/,
  ],
  ['messages:\n  purchase:\n    fields:\n      25:', /purchase\.fields\.25 needs a value; .* null/],
  [withFields('purchase', '62: {reference}'), /fields\.62 has the key "reference"; .*in quotes/],
  [
    withFields('purchase', '62: "{refrence}"'),
    /fields\.62 uses \{refrence\}, which is not a placeholder; use one of .*reference/,
  ],
  [withFields('purchase', '62: "{reference"'), /fields\.62 has an unmatched brace/],
  [withFields('purchase', '62: "{original.stan}"'), /which has no value in the purchase message/],
  [withFields('reversal', '48: "{card.cvv}"'), /which has no value in the reversal message/],
  [
    withFields('purchase', '62: { value: x, when: { channel: WEB } }'),
    /fields\.62 tests whether channel is "WEB", .*use ECOMMERCE/,
  ],
  [withFields('purchase', '62: { value: x, when: { recurring: false } }'), /use true, present or absent/],
  [withFields('purchase', '11: null'), /purchase\.fields\.11 .*matchKey/],
  [withComposites('purchase', '48: "01{reference}"'), /fields\.48 is a composite field.*by path/],
  [withFields('purchase', '43: "{card.pan}"'), /fields\.43 puts \{card\.pan\} in a field that is stored/],
  ...['request.2', 'request.35', 'request.48', 'response.52', 'response.55'].map((path) => [
    withFields('reversal', `62: "{original.${path}}"`),
    /reversal\.fields\.62 uses .*, which would store card data/,
  ]),
  [withComposites('refund', '62: "{original.request.48}"'), /would store card data/],
  [
    'messages: { purchase: { fields: { 62: "X{card.cvv}" } }, refund: { fields: { 63: "{original.response.62}" } } }',
    /refund\.fields\.63 uses .*, which would store card data/,
  ],
  ['response: { rrn: "{2}" }', /response\.rrn uses \{2\}, which would store card data/],
  ['cvvField: 062\nresponse: { rrn: "{62}" }', /response\.rrn uses \{62\}, which would store card data/],
  ['cvvField: 62\nresponse: { rrn: "{062}" }', /response\.rrn uses \{062\}, which would store card data/],
  [
    `${withComposites('purchase', '048.10: "{card.expiry}"')}\nresponse: { networkReference: "{48.10}" }`,
    /response\.networkReference uses \{48\.10\}, which would store card data/,
  ],
  ['response: { rrn: 37 }', /response\.rrn reads no field, .*"\{37\}"/],
  ['response: { code: "00" }', /response\.code reads no field/],
  ['response: { code: null }', /response\.code cannot be null/],
  ['purchaseMti: 2200', /purchaseMti is 2200, which is not a request or an advice of ISO 8583:1987/],
  ['cutoverCode: 301', /cutoverCode is 301, which networkCodes uses too/],
  ['dialect: iso87-ascii\nedition: 1993', /dialect is of ISO 8583:1987, but the profile is of ISO 8583:1993/],
  ['messages: { reversal: { mti: "0200" } }', /messages\.reversal\.mti is 0200, which is not/],
  ['messages: { purchase: { mti: "1200" } }', /is 1200, .*extend iso93/],
  ['messages: { purchse: {} }', /messages\.purchse/],
  ['# nothing', /the profile is empty/],
  ['timeZone: Mexico', /timeZone cannot be used: give an IANA name/],
  ['extend: iso94', /extend .*iso87, iso93/],
  ['module: empty.mjs', /module cannot be used: it exports no function/],
  ['module: async.mjs', /module cannot be used: transformResponse is async/],
  ['module: throws.mjs', /module failed in transformRequest.*no key/],
  ['module: number.mjs', /module failed in transformRequest.*field 62 must be a string/],
  [
    'respondTo: [{ mti: "0810", fields: { 39: "00" } }]',
    /respondTo\[0\]\.mti is 0810, which is not a request/,
  ],
  ['respondTo: [{ mti: "0200", fields: { 39: "00" } }]', /respondTo\[0\]\.mti is 0200/],
  ['respondTo: [{ mti: "0620", fields: { 39: "000" } }]', /respondTo\[0\]\.fields cannot be encoded.*39/],
  [
    'respondTo: [{ mti: "0620", match: { 60.1: x }, fields: { 39: "00" } }]',
    /respondTo\[0\]\.match\.60\.1 is not in dialect/,
  ],
]

for (const [profile, expected] of errorsByProfile) {
  t.test(`the start fails on ${JSON.stringify(profile)}`, async (t) => {
    const path = writeFiles(t, { ...files, 'bank.yaml': profile })('bank.yaml')
    const issuers = [{ name: 'main', listen: { port: 0 }, confirm: 'inquiry', profile: path }]
    const config = loadConfig(await writeConfig(t, { issuers, postgres: undefined }))
    const message = await startDaemon(config, { log: silentLogger }).then(
      (daemon) => daemon.stop().then(() => 'the daemon started'),
      (error) => error.message,
    )
    t.match(message, expected)
    t.ok(message.startsWith(`${path}: `), message)
  })
}

async function startWithDialect(t, dialectName, issuer = {}) {
  const dialect = writeFiles(t, files)(dialectName)
  const issuers = [{ name: 'main', listen: { port: 0 }, confirm: 'inquiry', dialect, ...issuer }]
  const config = loadConfig(await writeConfig(t, { issuers, postgres: undefined }))
  await (await startDaemon(config, { log: silentLogger })).stop()
}

t.test('a dialect whose DE48 cannot encode a CVV requires cvvField', async (t) => {
  await t.rejects(
    startWithDialect(t, 'binary.yaml'),
    /issuers\[0\]\.cvvField is 48 by default, .*; set cvvField/,
  )
  await t.rejects(startWithDialect(t, 'binary.yaml', { cvvField: 48 }), /cvvField is 48, .*; set cvvField/)
  await t.resolves(startWithDialect(t, 'binary.yaml', { cvvField: 62 }))
})

t.test('a dialect with a numeric DE38 is accepted', (t) => t.resolves(startWithDialect(t, 'numeric.yaml')))
