import { listCards } from '../../src/devices/cuda/cards.js';

export function hasCard() {
  try {
    return listCards().length > 0;
  } catch {
    return false;
  }
}

const isRequired = process.env.LACUNA_TEST_DEVICES?.split(',').includes('cuda');

/** Test options that skip without a card, unless the tests were asked to use one. */
export const withCard = { skip: !isRequired && !hasCard() && 'needs an NVIDIA card' };
