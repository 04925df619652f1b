import t from 'tap'
import { computeKcv } from '../../src/crypto/kcv.ts'
import { decryptPin } from '../../src/crypto/pin-block.ts'
import { wrapKeyBlock } from '../../src/crypto/tr31.ts'
import { SoftwareSecurityModule } from '../../src/security-module/index.ts'
import { buildKeyBlockHeader } from '../../src/security-module/key-block-attributes.ts'
import { createCipher, formatHex, pan, parseHex, parsePin, tdesKey } from '../crypto/fixtures.ts'
import { startPayShield } from './fixtures.ts'

function startSoftware() {
  const keys = new Map()
  const module = new SoftwareSecurityModule({
    encrypt: (key, associatedData) =>
      String(keys.set(associatedData + (keys.size + 1), Buffer.from(key)).size),
    decrypt: (token, associatedData) => Buffer.from(keys.get(associatedData + token)),
  })
  const importClearKey = (usage, keyHex) => {
    const mask = Buffer.alloc(16, 0x5a)
    const components = [mask, parseHex(keyHex).map((byte) => byte ^ 0x5a)]
    return module.importKey({ usage, algorithm: 'tdes' }, { type: 'components', components })
  }
  return { module, importClearKey }
}

const implementations = {
  software: startSoftware,
  'payshield, variant LMK': (t) => startPayShield(t),
  'payshield, key block LMK': (t) => startPayShield(t, { lmkScheme: 'keyBlock' }),
}
const pinSpec = { usage: 'pin', algorithm: 'tdes' }
const terminalPinKey = '042666B49184CF5C68DE9628D0397B36'
const pinBlock = parseHex('1B9C1845EB993A7A')

for (const [name, startModule] of Object.entries(implementations)) {
  t.test(name, async (t) => {
    const { module, importClearKey } = await startModule(t)
    const [macKey, pinKey, bdk, kek] = await Promise.all(
      ['mac', 'pin', 'bdk', 'kek'].map((usage) => importClearKey(usage, tdesKey)),
    )

    await t.test('generates and verifies a MAC', async (t) => {
      const parameters = {
        key: JSON.parse(JSON.stringify(macKey)),
        settings: { algorithm: 'iso9797-3', padding: 2 },
      }
      const data = Buffer.from('Now is the time for it')
      const mac = await module.generateMac(parameters, data)
      t.equal(formatHex(mac), '5A692CE64F404145')
      t.equal(await module.verifyMac(parameters, data, mac), true)
      t.equal(await module.verifyMac(parameters, data.subarray(1), mac), false)
      t.equal(await module.verifyMac(parameters, data, mac.subarray(0, 4)), false)
      await t.rejects(module.generateMac({ ...parameters, key: pinKey }, data), { name: 'KeyUsageError' })
      await t.rejects(module.generateMac({ ...parameters, key: { ...pinKey, usage: 'mac' } }, data), {
        name: /^(InvalidKey|KeyUsage)Error$/,
      })
    })

    await t.test('concurrent MACs each use their own key, settings and data', async (t) => {
      const keys = [macKey, await importClearKey('mac', terminalPinKey)]
      const allSettings = [{ algorithm: 'iso9797-3' }, { algorithm: 'iso9797-1' }]
      const requests = Array.from({ length: 80 }, (_, index) => [
        { key: keys[Math.floor(index / 40)], settings: allSettings[Math.floor((index + 20) / 40) % 2] },
        Buffer.alloc(1 + index * 7, index),
      ])
      const expected = []
      for (const request of requests) expected.push(await module.generateMac(...request))
      t.same(await Promise.all(requests.map((request) => module.generateMac(...request))), expected)
    })

    await t.test('translates a PIN from zone, terminal and DUKPT keys', async (t) => {
      const sources = [
        { key: await importClearKey('pin', terminalPinKey), format: 0 },
        { key: await importClearKey('pin', terminalPinKey, true), format: 0 },
        { key: bdk, ksn: 'FFFF9876543210E00001', format: 0 },
      ]
      for (const source of sources) {
        const translatePin = (format, cardNumber) =>
          module.translatePin({ source, destination: { key: pinKey, format } }, pinBlock, cardNumber)
        const pinCipher = { cipher: createCipher('tdes', tdesKey), format: 3 }
        t.same(decryptPin(pinCipher, await translatePin(3, pan), pan), parsePin('1234'))
        await t.rejects(translatePin(0, '4111111111111111'), { name: 'InvalidPinBlockError' })
        await t.rejects(translatePin(1, pan), { name: 'ForbiddenTranslationError' })
        await t.rejects(translatePin(4, pan), { name: 'UnsupportedOperationError' })
      }
    })

    await t.test('rejects a TDES key that is single DES, unless its usage is mac', async (t) => {
      const [part, otherPart, partWithOtherParity] = [
        '0123456789ABCDEF',
        'FEDCBA9876543210',
        '0022446688AACCEE',
      ]
      const kekCipher = createCipher('tdes', tdesKey)
      const isSoftware = name === 'software'
      // A payShield's client can compare only the parts of an ECB ciphertext.
      const types = isSoftware ? ['components', 'ecb', 'tr31'] : ['ecb']
      const importKey = (usage, type, keyHex) => {
        const spec = { usage, algorithm: 'tdes' }
        return module.importKey(spec, {
          type,
          kek,
          components: [parseHex(keyHex)],
          encryptedKey: formatHex(kekCipher.encryptEcb(parseHex(keyHex))),
          keyBlock: wrapKeyBlock(kekCipher, buildKeyBlockHeader(spec, 'tdes'), parseHex(keyHex)),
          kcv: computeKcv(createCipher('tdes', keyHex)),
        })
      }
      const cases = [
        ...['pin', 'bdk', 'kek'].map((usage) => [usage, part + part]),
        ['pin', part + part + otherPart],
        ['kek', otherPart + part + part],
        ...(isSoftware ? [['pin', part + partWithOtherParity]] : []),
      ]
      for (const type of types) {
        for (const [usage, keyHex] of cases)
          await t.rejects(importKey(usage, type, keyHex), /equal adjacent parts \(single DES\)/)
        t.match(await importKey('mac', type, part + part), { usage: 'mac' })
        t.match(await importKey('pin', type, part + otherPart + part), { usage: 'pin' })
      }
    })

    for (const format of ['ecb', 'tr31']) {
      await t.test(`exports a new key as ${format}, and imports it`, async (t) => {
        const { key, exportedKey } = await module.generateKey(pinSpec, { kek, format })
        const source = { type: format, kek, encryptedKey: exportedKey, keyBlock: exportedKey, kcv: key.kcv }
        t.equal((await module.importKey(pinSpec, source)).kcv, key.kcv)
        const wrongKcv = (key.kcv.startsWith('0') ? '1' : '0') + key.kcv.slice(1)
        await t.rejects(module.importKey(pinSpec, { ...source, kcv: wrongKcv }), { name: 'KcvMismatchError' })
        await t.rejects(module.importKey(pinSpec, { ...source, kek: pinKey }), { name: 'KeyUsageError' })
        if (format === 'tr31')
          await t.rejects(module.importKey({ ...pinSpec, usage: 'mac' }, source), { name: 'KeyUsageError' })
      })
    }

    await module.close()
    await t.rejects(importClearKey('mac', tdesKey), { name: 'ModuleUnavailableError' })
  })
}
