import assert from 'node:assert/strict'
import t from 'tap'
import { SecurityError } from '../../src/security-module/errors.ts'
import {
  parseGenerateResponse,
  parseImportResponse,
  parseMacResponse,
  parsePinResponse,
  parseResponse,
} from '../../src/security-module/payshield/responses.ts'
import { arbitraryMutation, tdesKey, testProperty } from '../crypto/fixtures.ts'
import { ManualClock } from '../support/manual-clock.ts'
import { waitUntil } from '../support/wait-until.ts'
import { startPayShield } from './fixtures.ts'

for (const mode of ['unavailable', 'unresponsive', 'faulty']) {
  t.test(`fails over from a device that is ${mode}, rejects when all are, and reconnects`, async (t) => {
    const clock = new ManualClock()
    const { module, devices, importClearKey } = await startPayShield(t, {
      deviceCount: 2,
      clock,
      timeoutMs: 2000,
    })
    await clock.advanceWithIo(0)
    devices[0].setMode(mode)
    await Promise.all([importClearKey('mac', tdesKey), clock.advanceWithIo(1500)])
    t.same([...devices[1].commandCounts.keys()], ['NC', 'BU'])
    devices[1].setMode(mode)
    await Promise.all([
      t.rejects(importClearKey('mac', tdesKey), { name: 'ModuleUnavailableError' }),
      clock.advanceWithIo(2000),
    ])
    t.equal(module.isAvailable(), false)
    devices[0].setMode('normal')
    await clock.advanceWithIo(10_000)
    t.equal((await importClearKey('mac', tdesKey)).kcv, '08D7B4')
  })
}

t.test('matches pipelined responses that arrive out of order', async (t) => {
  const clock = new ManualClock()
  const {
    module,
    devices: [device],
    importClearKey,
  } = await startPayShield(t, { clock, connectionCount: 1 })
  await waitUntil('the module is available', () => module.isAvailable())
  device.setResponseDelay(100)
  const delayedKey = importClearKey('mac', tdesKey)
  await waitUntil('the device receives BU', () => device.commandCounts.has('BU'))
  device.setResponseDelay(0)
  t.equal((await importClearKey('mac', 'F039121BEC83D26B169BDCD5B22AAF8F')).kcv, 'CB9DEA')
  clock.advance(100)
  t.equal((await delayedKey).kcv, '08D7B4')
  await t.rejects(
    module.importKey({ usage: 'mac', algorithm: 'tdes' }, { type: 'components', components: [] }),
    /no clear key components/,
  )
})

const responses = [
  `A100U${tdesKey}X${tdesKey}08D7B4`,
  `A100S00024P0TB00S000001234567${'08D7B4'}`,
  'A100041B9C1845EB993A7A01',
]
testProperty(
  t,
  'response parsers throw only errors that quote no field',
  arbitraryMutation(responses),
  (text) => {
    const response = parseResponse('A0', text)
    for (const parseFields of response
      ? [parseGenerateResponse, parseImportResponse, parsePinResponse, parseMacResponse]
      : []) {
      try {
        parseFields(response, 8)
      } catch (error) {
        assert.ok(error instanceof SecurityError)
        assert.doesNotMatch(error.message, /[\dA-F]{6}/)
      }
    }
  },
)
