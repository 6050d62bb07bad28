"""What further trainers print, written from memory of their formats, with made-up numbers.

Each sample is an opening, a piece for every epoch, and a closing. In a piece, `e` counts from 1,
`z` from 0 and `s` in hundreds; `v` is the wanted value, `t` its twin on the training data, `x` an
unrelated one, and `best` the best `v` so far.
"""

# ruff: noqa: E501
from typing import NamedTuple

LOSSES = [1.9312, 1.4127, 1.1053, 1.1498, 0.9876]
SCORES = [41.25, 55.5, 63.12, 62.75, 68.87]


class Sample(NamedTuple):
    metric: str
    values: list
    epoch: str
    opening: str = ""
    closing: str = ""
    on_record: str = ""

    def text(self):
        text, sign = self.opening, 1 if self.values is LOSSES else -1
        for z, v in enumerate(self.values):
            best = min(self.values[: z + 1], key=lambda value: sign * value)
            names = {"e": z + 1, "z": z, "s": 100 * (z + 1), "v": v, "best": best}
            names |= {"t": round(v * (1 - 0.07 * sign * (z + 1)), 4), "x": round(v * 0.61, 4)}
            text += self.epoch.format(**names)
            if v == best:
                text += self.on_record.format(**names)
        return text + self.closing


SAMPLES = {
    "pytorch_mnist": Sample(
        "loss",
        LOSSES,
        "Train Epoch: {e} [0/60000 (0%)]\tLoss: {x:.6f}\n"
        "Train Epoch: {e} [32000/60000 (53%)]\tLoss: {t:.6f}\n"
        "\nTest set: Average loss: {v:.4f}, Accuracy: 98{e}0/10000 (98%)\n\n",
    ),
    "pytorch_imagenet": Sample(
        "Acc@1",
        SCORES,
        "Epoch: [{z}][  1/200]\tTime  2.1 ( 2.1)\tLoss 6.9e+00 (6.9e+00)\tAcc@1 {x:6.2f} ({x:6.2f})\n"
        "Epoch: [{z}][191/200]\tTime  0.3 ( 0.4)\tLoss 5.1e+00 (5.9e+00)\tAcc@1  12.50 ({t:6.2f})\n"
        "Test: [ 1/20]\tTime  1.9 ( 1.9)\tLoss 3.1e+00 (3.1e+00)\tAcc@1 {t:6.2f} ({t:6.2f})\n"
        "Test: [11/20]\tTime  0.1 ( 0.3)\tLoss 3.4e+00 (3.3e+00)\tAcc@1  25.00 ({x:6.2f})\n"
        " *   Acc@1 {v:.3f} Acc@5 90.100\n",
        "=> creating model 'resnet18'\n",
    ),
    "pytorch_word_language_model": Sample(
        "loss",
        LOSSES,
        "| epoch {e:3d} |   200/ 2983 batches | lr 20.00 | ms/batch 14.2 | loss {x} | ppl 2071.1\n"
        "| epoch {e:3d} |   400/ 2983 batches | lr 20.00 | ms/batch 13.9 | loss {t} | ppl  942.3\n"
        + "-" * 89
        + "\n| end of epoch {e:3d} | time: 43.2s | valid loss {v} | valid ppl   254.12\n"
        + "-" * 89
        + "\n",
        closing="=" * 89 + "\n| End of training | test loss  0.91 | test ppl   112.40\n",
    ),
    "pytorch_transfer_tutorial": Sample(
        "val_acc",
        SCORES,
        "Epoch {z}/4\n----------\ntrain Loss: {x:.4f} Acc: {t:.4f}\nval Loss: 0.3 Acc: {v:.4f}\n\n",
        closing="Training complete in 1m 7s\nBest val Acc: 68.870000\n",
    ),
    "pytorch_quickstart": Sample(
        "loss",
        LOSSES,
        "Epoch {e}\n-------------------------------\n"
        "loss: {x:>7f}  [   64/60000]\nloss: {t:>7f}  [57664/60000]\n"
        "Test Error: \n Accuracy: 5{e}.3%, Avg loss: {v:>8f} \n\n",
        closing="Done!\n",
    ),
    "torchvision_references": Sample(
        "Acc@1",
        SCORES,
        "Epoch: [{z}]  [  0/500]  eta: 0:10:01  lr: 0.1  loss: 6.9 (6.9)  acc1: {x} ({x})\n"
        "Epoch: [{z}]  [490/500]  eta: 0:00:02  lr: 0.1  loss: 5.2 (5.9)  acc1: 9.0 ({t})\n"
        "Epoch: [{z}] Total time: 0:02:11\n"
        "Test:   [ 0/50]  eta: 0:00:30  loss: 3.1 (3.1)  acc1: {t} ({t})  time: 0.6\n"
        "Test:  Total time: 0:00:09\nTest:  Acc@1 {v:.3f} Acc@5 88.000\n",
    ),
    "catboost": Sample(
        "test",
        LOSSES,
        "{z}:\tlearn: {t:.7f}\ttest: {v:.7f}\tbest: {best:.7f} ({z})\ttotal: {e}1ms\tremaining: 1s\n",
        "Learning rate set to 0.5\n",
        "\nbestTest = 0.9876\nbestIteration = 4\n\n",
    ),
    "detectron2": Sample(
        "AP50",
        SCORES,
        "\x1b[32m[03/02 10:15:07 d2.utils.events]: \x1b[0m eta: 0:01:10  iter: {s}  "
        "total_loss: {x}  loss_cls: 0.3  time: 0.21  lr: 0.00025  max_mem: 2100M\n"
        "\x1b[32m[03/02 10:15:09 d2.evaluation.coco_evaluation]: \x1b[0mEvaluation results for bbox: \n"
        "|   AP   |  AP50  |  AP75  |  APs  |  APm   |  APl   |\n"
        "|:------:|:------:|:------:|:-----:|:------:|:------:|\n"
        "| {x:.3f} | {v:.3f} | 20.100 |  nan  | 30.200 | 40.300 |\n"
        "[03/02 10:15:09 d2.evaluation.testing]: copypaste: Task: bbox\n"
        "[03/02 10:15:09 d2.evaluation.testing]: copypaste: AP,AP50,AP75,APs,APm,APl\n"
        "[03/02 10:15:09 d2.evaluation.testing]: copypaste: {x:.4f},{v:.4f},20.1,nan,30.2,40.3\n",
    ),
    "torchtune": Sample(
        "loss",
        LOSSES,
        "\r {e}0%|██        | {e}/10 [00:0{e}<00:09,  1.1it/s]"
        "\r1|{e}|Loss: {v}:  {e}0%|██        | {e}/10 [00:0{e}<00:09,  1.1it/s]",
        "INFO:torchtune.utils._logging:Model is initialized with precision torch.bfloat16.\n",
        "\n",
    ),
    "torchtune_stdout_logger": Sample(
        "val_loss",
        LOSSES,
        "Step {s} | loss:{t} lr:2e-05 tokens_per_second_per_gpu:812.4 \nStep {s} | val_loss:{v} \n",
    ),
    "litgpt": Sample(
        "val_loss",
        LOSSES,
        "Epoch 1 | iter {s} step {e} | loss train: {t:.3f}, val: n/a | iter time: 310.2 ms (step)\n"
        "Validating ...\niter {s}: val loss {v:.4f}, val time: 812.31 ms\n"
        "Epoch 1 | iter {e}01 step {e} | loss train: {x:.3f}, val: {v:.3f} | iter time: 301.1 ms\n",
        "Number of trainable parameters: 1,126,400\nVerifying settings ...\n",
        "Validating ...\nFinal evaluation | val loss: 0.991 | val ppl: 2.694\n",
    ),
    "keras2": Sample(
        "val_loss",
        LOSSES,
        "Epoch {e}/5\n\r 1/20 [>.............................] - ETA: 3s - loss: {x:.4f}"
        + "\b" * 60
        + "\r20/20 [==============================] - 1s 9ms/step - loss: {t:.4f} - accuracy: 0.41"
        " - val_loss: {v:.4f} - val_accuracy: 0.40 - lr: 0.0010\n",
        closing="\r7/7 [==============================] - 0s 2ms/step - loss: 0.9 - accuracy: 0.7\n",
    ),
    "keras2_one_line": Sample(
        "val_loss",
        LOSSES,
        "Epoch {e}/5\n20/20 - 1s - loss: {t:.4f} - val_loss: {v:.4f} - 1s/epoch - 9ms/step\n",
    ),
    "tqdm_over_epochs": Sample(
        "val_loss",
        LOSSES,
        "\r {z}0%|█   | {z}/5 [00:0{e}<00:04,  1.0s/it, loss={t}, val_loss={v}]"
        "\r {e}0%|██  | {e}/5 [00:0{e}<00:04,  1.0s/it, loss={t}, val_loss={v}]",
        "\r  0%|    | 0/5 [00:00<?, ?it/s]",
        "\n",
    ),
    "tqdm_for_each_pass": Sample(
        "loss",
        LOSSES,
        "\rTraining:  50%|██  | 1/2 [00:01<00:01,  1.0it/s, loss={x}]"
        "\rTraining: 100%|████| 2/2 [00:02<00:00,  1.0it/s, loss={t}]\n"
        "\rValidation:  50%|██  | 1/2 [00:01<00:01,  1.0it/s, loss={t}]"
        "\rValidation: 100%|████| 2/2 [00:02<00:00,  1.0it/s, loss={v}]\n",
    ),
    "ignite": Sample(
        "accuracy",
        SCORES,
        "Epoch[{e}], Iter[{s}] Loss: {x:.2f}\n"
        "Training Results - Epoch[{e}] Avg accuracy: {t:.2f} Avg loss: 0.31\n"
        "Validation Results - Epoch[{e}] Avg accuracy: {v:.2f} Avg loss: 0.42\n",
    ),
    "ignite_metrics_by_line": Sample(
        "accuracy",
        SCORES,
        "2026-03-02 10:15:07,120 CIFAR10-Training INFO: Epoch[{e}] - Evaluation time (seconds): 1.2"
        "\nTrain metrics:\n \tAccuracy: {t}\n\tLoss: {x}\n"
        "2026-03-02 10:15:08,120 CIFAR10-Training INFO: Epoch[{e}] - Evaluation time (seconds): 0.3"
        "\nTest metrics:\n \tAccuracy: {v}\n\tLoss: 0.{e}\n",
    ),
    "spacy": Sample(
        "ents_f",
        SCORES,
        "{z:3d}  {s:6d}  {x:12.2f}  {t:8.2f}  {v:6.2f}   70.10   60.20    0.{e}1\n",
        "\x1b[1m\n=========== Training pipeline ===========\x1b[0m\n"
        "\x1b[38;5;4mi Initial learn rate: 0.001\x1b[0m\n"
        "E    #       LOSS TOK2VEC  LOSS NER  ENTS_F  ENTS_P  ENTS_R  SCORE \n"
        "---  ------  ------------  --------  ------  ------  ------  ------\n",
    ),
    "paddleocr": Sample(
        "hmean",
        SCORES,
        "[2026/03/02 10:15:07] ppocr INFO: epoch: [{e}/5], global_step: {s}, lr: 0.001, loss: {x}\n"
        "\reval model:: 100%|██████████| 50/50 [00:04<00:00, 11.2it/s]\n"
        "[2026/03/02 10:15:12] ppocr INFO: cur metric, precision: 0.7, recall: 0.6, hmean: {v}\n"
        "[2026/03/02 10:15:12] ppocr INFO: best metric, hmean: {best}, is_float16: False, "
        "precision: 0.7, best_epoch: {e}\n",
    ),
    "yolov5": Sample(
        "mAP50",
        SCORES,
        "\n      Epoch    GPU_mem   box_loss   obj_loss   cls_loss  Instances       Size\n"
        "\r        {z}/4      3.51G    0.04618    0.07209    0.01703        232        640: "
        "100%|██████████| 8/8 [00:03<00:00,  2.31it/s]\n"
        "\r                 Class     Images  Instances          P          R      mAP50   mAP50-95: "
        "100%|██████████| 4/4 [00:01<00:00,  2.90it/s]\n"
        "                   all        128        929      0.672      0.594 {v:10} {x:10}\n",
        closing="\n5 epochs completed in 0.005 hours.\n\nValidating runs/train/exp/weights/best.pt..."
        "\nFusing layers... \nModel summary: 157 layers, 7225885 parameters, 0 gradients\n"
        "                 Class     Images  Instances          P          R      mAP50   mAP50-95: "
        "100%|██████████| 4/4 [00:02<00:00,  1.90it/s]\n"
        "                   all        128        929      0.672      0.594      68.86      42.01\n"
        "                person        128        254      0.811      0.701      79.20      51.10\n",
    ),
    "sklearn_mlp": Sample(
        "validation_score",
        SCORES,
        "Iteration {e}, loss = {x:.8f}\nValidation score: {v:.6f}\n",
        closing="Validation score did not improve more than tol=0.000100 for 10 consecutive "
        "epochs. Stopping.\n",
    ),
    "skorch": Sample(
        "valid_loss",
        LOSSES,
        "      {e}        \x1b[36m{t:.4f}\x1b[0m       0.6150        \x1b[35m{v:.4f}\x1b[0m  0.0{e}12\n",
        "  epoch    train_loss    valid_acc    valid_loss     dur\n"
        "-------  ------------  -----------  ------------  ------\n",
    ),
    "megatron": Sample(
        "lm loss value",
        LOSSES,
        " [2026-03-02 10:15:07] iteration {s:8d}/     500 | consumed samples:  {s}0 | elapsed time "
        "per iteration (ms): 412.1 | learning rate: 1.5E-04 | lm loss: {t:.6E} | loss scale: 1.0 |\n"
        " validation loss at iteration {s} | lm loss value: {v:.6E} | lm loss PPL: 6.9E+00 | \n",
        closing=" validation loss at iteration 500 on test set | lm loss value: 9.1E-01 | \n",
    ),
    "speechbrain": Sample(
        "WER",
        LOSSES,
        "speechbrain.utils.epoch_loop - Going into epoch {e}\n"
        "speechbrain.utils.train_logger - epoch: {e}, lr: 1.00e+00 - train loss: {t:.2e} - "
        "valid loss: {x:.2e}, valid CER: 9.1, valid WER: {v}\n",
        closing="speechbrain.utils.train_logger - Epoch loaded: 5 - test loss: 0.4, test WER: 0.93\n",
    ),
    "opennmt": Sample(
        "perplexity",
        LOSSES,
        "[2026-03-02 10:15:07,120 INFO] Step {s}/  500; acc: 31.2; ppl: {x}; xent: 4.1; lr: 1.0;\n"
        "[2026-03-02 10:15:09,120 INFO] Train perplexity: {t}\n"
        "[2026-03-02 10:15:09,120 INFO] Validation perplexity: {v}\n"
        "[2026-03-02 10:15:09,120 INFO] Validation accuracy: 3{e}.2\n",
    ),
    "nnunet": Sample(
        "val_loss",
        LOSSES,
        "2026-03-02 10:15:07.120331: \n2026-03-02 10:15:07.120533: Epoch {z}\n"
        "2026-03-02 10:15:07.120731: Current learning rate: 0.01\n"
        "2026-03-02 10:16:07.120331: train_loss {t}\n2026-03-02 10:16:07.120431: val_loss {v}\n"
        "2026-03-02 10:16:07.120531: Pseudo dice [0.81, 0.7{e}]\n",
        on_record="2026-03-02 10:16:07.120631: Yayy! New best EMA pseudo Dice: 0.7{e}\n",
    ),
    "flair": Sample(
        "loss",
        LOSSES,
        "2026-03-02 10:15:07,120 epoch {e} - iter 46/469 - loss {x} - samples/sec: 210.1 - lr: 0.1\n"
        "2026-03-02 10:15:07,120 EPOCH {e} done: loss {t} - lr: 0.100000\n"
        "2026-03-02 10:15:09,120 DEV : loss {v} - f1-score (micro avg)  0.8{e}\n",
        on_record="2026-03-02 10:15:09,220 saving best model\n",
    ),
    "mlx_lora": Sample(
        "loss",
        LOSSES,
        "Iter {s}: Val loss {v}, Val took 4.120s\n"
        "Iter {s}: Train loss {t}, Learning Rate 1.000e-05, It/sec 1.2, Trained Tokens {s}0\n",
        closing="Testing\nTest loss 0.912, Test ppl 2.489.\n",
    ),
    "chainer": Sample(
        "validation/main/loss",
        LOSSES,
        "\x1b[J{e}           {t:<10}  {v:<20}  0.94           0.96                      {e}.52\n",
        "epoch       main/loss   validation/main/loss  main/accuracy  validation/main/accuracy  "
        "elapsed_time\n",
    ),
    "pytorch_geometric": Sample(
        "val",
        SCORES,
        "Epoch: {e:03d}, Loss: {x:.4f}, Train: {t:.4f}, Val: {v:.4f}, Test: 7{e}.1000\n",
        closing="Median time per epoch: 0.0041s\n",
    ),
    "composer": Sample(
        "eval/MulticlassAccuracy",
        SCORES,
        "[epoch={e}][batch=10/10]:\n\t Train loss/train/total: {x:.4f}\n"
        "\t Train metrics/train/MulticlassAccuracy: {t:.4f}\n"
        "[Eval batch=4/4] Eval on eval data:\n\t Eval metrics/eval/MulticlassAccuracy: {v:.4f}\n",
    ),
    "fastai_fine_tune": Sample(
        "valid_loss",
        LOSSES,
        "\r█\rEpoch {e}/5 : |████████------------| 40.00% [2/5 00:01<00:02 {x}]"
        "\r{z}         {t:.6f}    {v:.6f}    0.412500  00:07     \n",
        "epoch     train_loss  valid_loss  accuracy  time    \n",
        on_record="Better model found at epoch {z} with valid_loss value: {v}.\n",
    ),
}
