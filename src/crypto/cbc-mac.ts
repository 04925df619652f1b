import type { BlockCipher } from './block-cipher.ts'

/** From this many messages, one OpenSSL call for each block position costs less than one for each message. */
const minInterleavedCount = 16

/**
 * The last CBC block of each of `messages`, concatenated. The IV, and the result for an empty message, is zeros.
 * Zeroes `messages`.
 */
export function computeCbcMacs(cipher: BlockCipher, messages: readonly Buffer[]): Buffer {
  const macs = (messages.length < minInterleavedCount ? chainEach : chainInterleaved)(cipher, messages)
  for (const message of messages) message.fill(0)
  return macs
}

function chainEach(cipher: BlockCipher, messages: readonly Buffer[]): Buffer {
  const { blockLength } = cipher
  const macs = Buffer.allocUnsafe(messages.length * blockLength).fill(0)
  for (const [index, message] of messages.entries()) {
    if (message.length === 0) continue
    const ciphertext = cipher.encryptCbc(message)
    ciphertext.copy(macs, index * blockLength, message.length - blockLength)
    // TR-31 derives keys as MACs.
    ciphertext.fill(0)
  }
  return macs
}

/** Messages are aligned at their ends, and a shorter one's chaining value stays zero until its first block. */
function chainInterleaved(cipher: BlockCipher, messages: readonly Buffer[]): Buffer {
  const { blockLength } = cipher
  let chainingValues: Buffer = Buffer.alloc(messages.length * blockLength)
  const maxLength = messages.reduce((max, { length }) => Math.max(max, length), 0)
  for (let remainingLength = maxLength; remainingLength > 0; remainingLength -= blockLength) {
    for (let index = 0; index < messages.length; index++) {
      const message = messages[index] as Buffer
      const offset = message.length - remainingLength
      for (let byte = 0, target = index * blockLength; offset >= 0 && byte < blockLength; byte++, target++)
        chainingValues[target] = (chainingValues[target] as number) ^ (message[offset + byte] as number)
    }
    chainingValues = cipher.encryptEcb(chainingValues)
    for (let index = 0; index < messages.length; index++) {
      if ((messages[index] as Buffer).length < remainingLength)
        chainingValues.fill(0, index * blockLength, (index + 1) * blockLength)
    }
  }
  return chainingValues
}
