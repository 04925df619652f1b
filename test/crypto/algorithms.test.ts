import assert from 'node:assert/strict'
import { createMac, hash } from 'node:crypto'
import * as fc from 'fast-check'
import t from 'tap'
import { BoundedCache } from '../../src/crypto/bounded-cache.ts'
import { DukptDeriver } from '../../src/crypto/dukpt.ts'
import { InvalidKeyError } from '../../src/crypto/errors.ts'
import { MacGenerator, macAlgorithms } from '../../src/crypto/mac.ts'
import { decryptPin, encryptPin } from '../../src/crypto/pin-block.ts'
import { unwrapKeyBlock, wrapKeyBlock } from '../../src/crypto/tr31.ts'
import {
  aesKey,
  arbitraryBytes,
  arbitraryMutation,
  createCipher,
  pan,
  parseHex,
  parsePin,
  tdesKey,
  testProperty,
} from './fixtures.ts'

const tdes = createCipher('tdes', tdesKey)
const aes = createCipher('aes', aesKey)
const generator = new MacGenerator(aes)

testProperty(t, "CMAC in a reused context equals OpenSSL's", arbitraryBytes(0, 80), (data) => {
  const expected = createMac('cmac', aes.key, { cipher: 'aes-128-cbc' }).update(data).final()
  assert.deepEqual(generator.generateMac({ algorithm: 'cmac', length: 16 }, data), expected)
})

t.test('sha256-prefix hashes the key, then the data', async (t) => {
  const mac = generator.generateMac({ algorithm: 'sha256-prefix', length: 32 }, parseHex('0102'))
  t.equal(mac.toString('hex'), hash('sha256', parseHex(`${aesKey}0102`)))
})

for (const [bdk, initialKeyId, maxCounter] of [
  [tdes, 'FFFF9876543210e0', 2 ** 21 - 1],
  [aes, '1234567890123456', 2 ** 32 - 1],
]) {
  const cachingDeriver = new DukptDeriver(bdk)
  const counters = fc.oneof(fc.nat(16), fc.integer({ min: 0, max: maxCounter }))
  testProperty(t, `${bdk.algorithm} DUKPT keys do not depend on the cache`, counters, (counter) => {
    const ksn = { initialKeyId, counter }
    assert.deepEqual(
      cachingDeriver.deriveTransactionKey(ksn),
      new DukptDeriver(bdk).deriveTransactionKey(ksn),
    )
  })
  t.test(
    `${bdk.algorithm} DUKPT keys that were derived in advance equal those derived on demand`,
    async (t) => {
      const ksns = Array.from({ length: 70 }, (_, counter) => ({ initialKeyId, counter }))
      t.same(
        ksns.map((ksn) => cachingDeriver.deriveTransactionKey(ksn).toString('hex')),
        ksns.map((ksn) => new DukptDeriver(bdk).deriveTransactionKey(ksn).toString('hex')),
      )
    },
  )
}

t.test('disposal zeroes working keys and cached keys', async (t) => {
  const deriver = new DukptDeriver(tdes)
  const cipher = deriver.deriveWorkingKey('FFFF9876543210E00001', 'pin')
  const keys = [cipher.key, deriver.deriveTransactionKey({ initialKeyId: 'FFFF9876543210e0', counter: 1 })]
  cipher[Symbol.dispose]()
  deriver[Symbol.dispose]()
  t.same(Buffer.concat(keys), Buffer.alloc(32))
})

t.test('BoundedCache evicts old entries, and keeps one that is in use', async (t) => {
  const evicted = []
  const cache = new BoundedCache(4, (value) => evicted.push(value))
  for (const id of 'abacadaeaf') cache.getOrCreate(id, () => id)
  t.same(evicted, ['b', 'c', 'd'])
})

testProperty(
  t,
  'each PIN block format round-trips',
  fc.constantFrom(0, 1, 3, 4),
  fc.stringMatching(/^\d{4,12}$/),
  (format, pin) => {
    const pinCipher = { cipher: format === 4 ? aes : tdes, format }
    assert.deepEqual(decryptPin(pinCipher, encryptPin(pinCipher, parsePin(pin), pan), pan), parsePin(pin))
  },
)

t.test('rejects a PIN field with an invalid format, length, digit or fill', async (t) => {
  for (const field of [
    '341234FFFFFFFFFF',
    '03123FFFFFFFFFFF',
    '0D1234567890123F',
    '04123AFFFFFFFFFF',
    '041234FFFFFFFFFE',
  ]) {
    const pinBlock = tdes.encryptEcb(parseHex(field))
    t.throws(() => decryptPin({ cipher: tdes, format: 0 }, pinBlock, '0'), { name: 'InvalidPinBlockError' })
  }
})

for (const version of 'ABCD') {
  const kbpk = version === 'D' ? aes : tdes
  const header = {
    version,
    usage: 'P0',
    algorithm: 'T',
    modeOfUse: 'B',
    keyVersion: '00',
    exportability: 'N',
  }
  const keyBlock = wrapKeyBlock(kbpk, header, parseHex(tdesKey))
  t.strictSame(
    unwrapKeyBlock(kbpk, keyBlock),
    { header, key: parseHex(tdesKey) },
    `TR-31 ${version} round-trips`,
  )
  testProperty(
    t,
    `a modified TR-31 ${version} block throws InvalidKeyError`,
    arbitraryMutation([keyBlock]),
    (text) => {
      fc.pre(text.toUpperCase() !== keyBlock)
      assert.throws(() => unwrapKeyBlock(kbpk, text), InvalidKeyError)
    },
  )
}

const arbitraryMacBatch = fc.record({
  algorithm: fc.constantFrom(...macAlgorithms),
  padding: fc.constantFrom(1, 2, 3),
  length: fc.integer({ min: 4, max: 8 }),
  isAes: fc.boolean(),
  inputs: fc.array(arbitraryBytes(0, 40), { minLength: 14, maxLength: 20 }),
})

testProperty(t, "a batch's MACs equal those computed one at a time", arbitraryMacBatch, (batch) => {
  const { isAes, inputs, ...settings } = batch
  using macGenerator = new MacGenerator(isAes && settings.algorithm !== 'iso9797-3' ? aes : tdes)
  const expected = inputs.map((data) => macGenerator.generateMac(settings, data))
  assert.deepEqual(macGenerator.generateMacs(settings, inputs), expected)
})
